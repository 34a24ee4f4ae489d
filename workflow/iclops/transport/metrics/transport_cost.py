from iclops.core.metric import Metric, Values
from iclops.transport.test_set import Moved


def _cost(moved: Moved) -> Values:
    return ((moved.points - moved.trial.query) ** 2).sum(axis=1).mean() if moved.is_map else None


TRANSPORT_COST = Metric("transport_cost", "E‖T(x) − x‖².", _cost, default=True)
