"""The error to expect at each step of a forecast, before any calibration: its **spread**."""

import numpy as np

from iclops.core.scores import Errors
from iclops.operators.batch import Batch, Predict, joined
from iclops.operators.layout import channels_first

UNCALIBRATED = 1.0, 4.0
"""What takes a spread to the median error, and to the 90% bound."""
ROUNDING = 1e-5


def sizes_of(frames: np.ndarray) -> np.ndarray:
    """(count, channels, grid…) → the root mean square of each frame's channels."""
    return np.sqrt(np.square(frames, dtype=np.float64).reshape(*frames.shape[:2], -1).mean(axis=2))


def accumulated(missed: np.ndarray | float, change: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """How an error that one step made adds up, after the first of these frames.

    That step changed its frame by `change`. Each further one errs in proportion to its own change.
    The first errs no less, and none by under a third as much.
    """
    changes = sizes_of(np.diff(frames, axis=0)).max(axis=1, keepdims=True) + 1e-300
    activity = changes / min(change.max() + 1e-300, changes[0, 0])
    return missed * np.cumsum(np.clip(activity, 0.3, 1e6), axis=0)


def relative(errors: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """For each frame, in the worst channel. A small one would vanish in a sum; one of 0s cannot."""
    sizes = sizes_of(frames)
    worst = np.max(errors / np.where(sizes > 0, sizes, np.inf), axis=1)
    return np.where(sizes.any(axis=1), worst, np.inf)


def network_errors(predict: Predict, batch: Batch, future: np.ndarray) -> Errors:
    """For each task and step, from how well a network predicts the last pair by those before it."""
    spreads, axes = np.full(future.shape[:2], np.inf), len(batch.layout.grid)
    if batch.pairs > 1:
        last = batch.within_prompt([*range(batch.pairs - 1)], [batch.pairs - 1])
        arrays = predict(last) - last.truth, last.truth - last.query, joined(batch.query, future)
        for task, each in enumerate(zip(*arrays, strict=True)):
            error, change, own = (channels_first(array, axes) for array in each)
            errors = accumulated(sizes_of(error), sizes_of(change), own)
            spreads[task] = np.nan_to_num(relative(errors, own[1:]), nan=np.inf) + ROUNDING
    return Errors(*np.multiply.outer(UNCALIBRATED, spreads))
