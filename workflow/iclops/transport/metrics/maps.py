"""The metrics of a map, which pair each query with its image."""

import numpy as np

from iclops.core.metric import SHARE, Metric, Values
from iclops.transport.test_set import Moved


def _map_error(moved: Moved) -> float | None:
    if not moved.is_map or moved.trial.truth is None:
        return None
    return float(np.square(moved.points - moved.trial.truth).sum()) / len(moved.points)


def _l2_uvp(moved: Moved) -> Values:
    if (error := _map_error(moved)) is None:
        return None
    if "variance" not in (known := moved.trial.measured):
        known["variance"] = moved.truth[0].var(axis=0).sum()
    return 100 * error / known["variance"]


def _label_accuracy(moved: Moved) -> Values:
    from iclops.transport.measures import label_accuracy

    labels = moved.trial.labels
    return label_accuracy(moved.points, *labels) if moved.is_map and labels else None


def _class_gap(moved: Moved) -> Values:
    from iclops.transport.measures import class_gap

    labels = moved.trial.labels
    return class_gap(moved.points, *labels) if moved.is_map and labels else None


def _excess_loss(moved: Moved) -> Values:
    from iclops.transport.measures import excess_loss

    trial, penalty = moved.trial, moved.quadratic_penalty
    if penalty is None or trial.truth is None:
        return None
    gram = trial.query.T @ trial.query
    ours, true = (np.linalg.solve(gram, trial.query.T @ y) for y in (moved.points, trial.truth))
    return excess_loss(ours, true.T @ true, penalty)


L2_UVP = Metric(
    "l2_uvp",
    "The unexplained variance percentage: the map error over the target's variance.",
    _l2_uvp,
    label="L²-UVP (%)",
    default=True,
)
LABEL_ACCURACY = Metric(
    "label_accuracy",
    "The share of the moved points whose five nearest neighbours in the target vote for the label"
    " that they had in the source.",
    _label_accuracy,
    range=SHARE,
    worst=0,
    default=True,
    by_class=True,
)
CLASS_GAP = Metric(
    "class_gap",
    "The distance between the mean of a label's moved points and its mean in the target, averaged"
    " over the labels and divided by the target's total spread.",
    _class_gap,
    label="Gap between class means",
    default=True,
    by_class=True,
)
MAP_ERROR = Metric(
    "map_error",
    "E‖T(x) − T*(x)‖², where T* is the optimal map.",
    _map_error,
    default=True,
    table=None,
)
EXCESS_LOSS = Metric(
    "excess_loss",
    "The model's loss, less the least that is possible with a known covariance.",
    _excess_loss,
    default=True,
    table=None,
)
UNCONVERGED = Metric(
    "unconverged",
    "The share of the prompts on which Sinkhorn's steps did not converge.",
    range=SHARE,
    table=None,
)
TRAINING_LOSS = Metric("training_loss", "The mean loss of the last 50 steps.", table="training")
