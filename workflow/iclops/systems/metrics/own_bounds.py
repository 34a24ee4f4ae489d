"""How well a learned prior knows its own error."""

import numpy as np

from iclops.core.metric import SHARE, Metric, Values
from iclops.systems.trials import Bounded, Solution


def _bounded(solution: Solution) -> Bounded | None:
    """Where clean pairs fix G, the error is rounding alone, and the prior has no say."""
    trial = solution.trial
    return solution.bounded if trial.prompts.length < trial.law.dim or trial.law.noise else None


def _coverage(solution: Solution) -> Values:
    errors = np.sqrt(solution.error_squares / solution.trial.truth_squares)
    return (bounded := _bounded(solution)) and (errors <= bounded.bounds).mean(axis=1)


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
    function=lambda solution: (bounded := _bounded(solution)) and bounded.bounds.mean(axis=1),
    default=True,
)
WARNED = Metric(
    "warned",
    "The share of the prompts that the learned prior says it cannot explain.",
    label="Share of prompts warned of",
    function=lambda solution: (bounded := _bounded(solution)) and bounded.warned,
    range=SHARE,
    default=True,
)
