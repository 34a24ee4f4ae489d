"""How well a learned prior knows its own error."""

from iclops.core.metric import SHARE, Metric, Values
from iclops.systems.trials import Solution


def _coverage(solution: Solution) -> Values:
    bounded = solution.bounded
    return bounded and (solution.relative_errors <= bounded.errors.bound).mean(axis=1)


def _bound(solution: Solution) -> Values:
    bounded = solution.bounded
    return bounded and bounded.errors.bound.reshape(len(solution.truth), -1).mean(axis=1)


COVERAGE = Metric(
    "coverage",
    "The share of the queries whose relative error is within the model's own bound.",
    label="Coverage of the 90% bound",
    function=_coverage,
    range=SHARE,
    default=True,
)
ERROR_BOUND = Metric(
    "error_bound",
    "The mean of that bound on the relative error.",
    label="Mean 90% bound",
    function=_bound,
    default=True,
)
WARNED = Metric(
    "warned",
    "The share of the prompts that the learned prior says it cannot explain.",
    label="Share of prompts warned of",
    function=lambda solution: solution.bounded and solution.bounded.warned,
    range=SHARE,
    default=True,
)
