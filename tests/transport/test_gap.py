import numpy as np
import pytest

from iclops.core.streams import stream
from iclops.transport.family import FamilyTrials, Targets, draw_pools
from iclops.transport.gap import generalisation_gap
from iclops.transport.measures import discrepancy
from iclops.transport.tasks import Source

RANGES = {"family": "gaussian", "mean": {"low": 0, "high": 6}}


@pytest.mark.parametrize("intrinsic_dim", [1, 3, 5])
def test_the_tasks_span_their_intrinsic_dimension(rng, intrinsic_dim):
    keys = {"dim": 3, "variance": {"low": 1, "high": 2}, "intrinsic_dim": intrinsic_dim}
    tasks = [Targets.resolve(RANGES | keys).draw(rng) for _ in range(20)]
    numbers = np.array([[*task["mean"], *task["variance"]] for task in tasks])
    assert np.linalg.matrix_rank(numbers - numbers[0]) == intrinsic_dim


def test_only_a_model_that_memorises_its_tasks_has_a_gap():
    family = Targets.resolve(RANGES)
    pools, trials = (
        draw_pools(family, stream(0, "tasks"), 2, 999),
        FamilyTrials(family, Source(2), 0),
    )
    known = np.array([pools[task].mean(axis=0) for task in range(2)])

    def reads(trial):
        return trial.query + trial.target.mean(axis=0)

    def recalls(trial):
        return (
            trial.query + known[np.linalg.norm(known - trial.target.mean(axis=0), axis=1).argmin()]
        )

    assert generalisation_gap(reads, trials, 2, 16, 20).value < 1e-6
    # It is right on its own tasks, so its gap is its whole error on new ones.
    errors = [discrepancy(recalls(t), t.reference) for t in trials.draw(16, 20)]
    gap = generalisation_gap(recalls, trials, 2, 16, 20).value
    assert gap == pytest.approx(np.mean(errors), rel=0.1)
    assert gap > 0.1
