"""The errors of predicted functions."""

import numpy as np

from iclops.core.metric import Metric, Ratio, Values
from iclops.operators.test_set import Forecast


def _sums(functions: np.ndarray, power: int) -> np.ndarray:
    """Of |u|ᵖ over the grid, for each task and query."""
    return (np.abs(functions).reshape(*functions.shape[:2], -1) ** power).sum(axis=2)


def _relative_error(forecast: Forecast) -> Values:
    """An answer that is 0 everywhere has no relative error, and counts in `relative_l1` alone."""
    errors, truths = _sums(forecast.error, 2), _sums(forecast.truth, 2)
    nonzero = truths > 0
    relative = np.sqrt(np.where(nonzero, errors, 0) / np.where(nonzero, truths, 1))
    counts = nonzero.sum(axis=1)
    return relative.sum(axis=1)[counts > 0] / counts[counts > 0]


def _relative_l1(forecast: Forecast) -> Values:
    return Ratio(_sums(forecast.error, 1).sum(axis=1), _sums(forecast.truth, 1).sum(axis=1))


RELATIVE_ERROR = Metric(
    "relative_error",
    "The mean of ‖ŷ − y‖ / ‖y‖ over test tasks and queries.",
    _relative_error,
    label="Relative error",
    default=True,
)
RELATIVE_L1 = Metric(
    "relative_l1",
    "The mean of |ŷ − y| over the mean of |y|, both pooled over the test tasks. Where there are "
    "several types, it is the mean of the types' values.",
    _relative_l1,
    label="Relative L¹ error",
    default=True,
)
TRAINING_LOSS = Metric(
    "training_loss",
    "The relative error on the training prompts at the end. For trajectories, it is the square of"
    " the mean root.",
    table="training",
)
