"""The metrics of generated samples, against held-out ones of the target."""

from collections.abc import Callable

import numpy as np

from iclops.core.metric import SHARE, Metric, Values
from iclops.core.scores import UNGROUPED
from iclops.core.streams import stream
from iclops.transport.test_set import Moved

_SAMPLE_TRIALS = 8  # of a synthetic family; every trial of a class is scored
_CLASSIFIER_TRIALS = 2


def _measured(moved: Moved) -> dict[str, float]:
    """A sweep's untrained models are often one and the same, and their points are scored once."""
    from iclops.transport import measures

    trial, points = moved.trial, moved.points
    if trial.group == UNGROUPED and trial.number >= _SAMPLE_TRIALS:
        return {}
    if (key := points.tobytes()) not in trial.measured:
        found = trial.measured[key] = measures.discrepancies(points, trial.reference)
        if trial.number < _CLASSIFIER_TRIALS:
            found["c2st"] = measures.c2st(points, trial.reference, stream(trial.number, "c2st"))
            found["novelty"] = measures.novelty(points, trial.reference, trial.target)
            if trial.classify:
                found["class_fidelity"] = float(np.mean(trial.classify(points) == trial.group))
    return trial.measured[key]


def _of_samples(name: str) -> Callable[[Moved], Values]:
    return lambda moved: _measured(moved).get(name)


MMD2 = Metric(
    "mmd2",
    "The squared maximum mean discrepancy between generated and true samples, under five Gaussian"
    " kernels whose widths come from the true ones. It is unbiased, so it can be negative. "
    "Figures and tables multiply it by 100, and claims do not.",
    _of_samples("mmd2"),
    label="MMD²",
    default=True,
    scale=100,
)
MMD2_POOLED = Metric(
    "mmd2_pooled",
    "The same, with widths that come from both samples together.",
    _of_samples("mmd2_pooled"),
    label="MMD² (pooled bandwidth)",
    default=True,
    scale=100,
    by_class=True,
)
C2ST = Metric(
    "c2st",
    "How often a classifier tells generated from true samples. 0.5 is ideal.",
    _of_samples("c2st"),
    label="Two-sample accuracy",
    default=True,
    range=SHARE,
    worst=1,
)
CLASS_FIDELITY = Metric(
    "class_fidelity",
    "The share of generated samples that are classed as the prompt's.",
    _of_samples("class_fidelity"),
    default=True,
    range=SHARE,
    worst=0,
)
NOVELTY = Metric(
    "novelty",
    "The distance from generated samples to the nearest point of the prompt, over that from true "
    "samples. Copies give 0.",
    _of_samples("novelty"),
    default=True,
)
GENERALISATION_GAP = Metric(
    "generalisation_gap", "|MMD² on new tasks − MMD² on the training tasks|, from fresh samples."
)
