"""The metrics of generated samples, against held-out ones of the target."""

from collections.abc import Callable
from functools import partial

import numpy as np

from iclops.core.metric import SHARE, Metric, Values
from iclops.core.scores import UNGROUPED
from iclops.core.streams import stream
from iclops.transport.test_set import Moved

_SAMPLE_TRIALS = 8  # of a synthetic family; every trial of a class is scored
_CLASSIFIER_TRIALS = 2


def _once(moved: Moved, name: str, measure: Callable[[], float]) -> float:
    """A sweep's untrained models are often one and the same, and their points are scored once."""
    trial = moved.trial
    if (key := (name, moved.points.tobytes())) not in trial.measured:
        trial.measured[key] = measure()
    return trial.measured[key]


def _mmd2(moved: Moved, pooled: bool = False) -> Values:
    from iclops.transport.measures import discrepancy

    if (trial := moved.trial).group == UNGROUPED and trial.number >= _SAMPLE_TRIALS:
        return None
    measure = partial(discrepancy, moved.points, trial.reference, pooled)
    return _once(moved, "pooled" if pooled else "mmd2", measure)


def _c2st(moved: Moved) -> Values:
    from iclops.transport.measures import c2st

    if (trial := moved.trial).number >= _CLASSIFIER_TRIALS:
        return None
    measure = partial(c2st, moved.points, trial.reference, stream(trial.number, "c2st"))
    return _once(moved, "c2st", measure)


def _novelty(moved: Moved) -> Values:
    from iclops.transport.measures import novelty

    if (trial := moved.trial).number >= _CLASSIFIER_TRIALS:
        return None
    return novelty(moved.points, trial.reference, trial.target)


def _class_fidelity(moved: Moved) -> Values:
    if (trial := moved.trial).number >= _CLASSIFIER_TRIALS or not trial.classify:
        return None
    return float(np.mean(trial.classify(moved.points) == trial.group))


MMD2 = Metric(
    "mmd2",
    "The squared maximum mean discrepancy between generated and true samples, under five Gaussian"
    " kernels whose widths come from the true ones. It is unbiased, so it can be negative. "
    "Figures and tables multiply it by 100, and claims do not.",
    _mmd2,
    label="MMD²",
    default=True,
    scale=100,
)
MMD2_POOLED = Metric(
    "mmd2_pooled",
    "The same, with widths that come from both samples together.",
    partial(_mmd2, pooled=True),
    label="MMD² (pooled bandwidth)",
    default=True,
    optional=True,
    scale=100,
    by_class=True,
)
C2ST = Metric(
    "c2st",
    "How often a classifier tells generated from true samples. 0.5 is ideal.",
    _c2st,
    label="Two-sample accuracy",
    default=True,
    optional=True,
    range=SHARE,
    worst=1,
)
CLASS_FIDELITY = Metric(
    "class_fidelity",
    "The share of generated samples that are classed as the prompt's.",
    _class_fidelity,
    default=True,
    range=SHARE,
    worst=0,
)
NOVELTY = Metric(
    "novelty",
    "The distance from generated samples to the nearest point of the prompt, over that from true "
    "samples. Copies give 0.",
    _novelty,
    default=True,
    optional=True,
)
GENERALISATION_GAP = Metric(
    "generalisation_gap", "|MMD² on new tasks − MMD² on the training tasks|, from fresh samples."
)
