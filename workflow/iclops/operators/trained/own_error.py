"""What a prompt tells of a network's error, when its own pairs are left out in turn."""

import warnings

import numpy as np

from iclops.operators.batch import Batch, Predict, stacked

_LARGE_ERROR = 0.05
_LITTLE_GAIN = 0.5  # the share of the change between two frames that an error may be
_ROUNDING = 1e-5  # of the values' range
_MOST_LEFT_OUT = 8


def estimated_errors(predict: Predict, task: Batch) -> tuple[float | None, float]:
    """Relative to the outputs of those pairs, and to their changes."""
    pairs, layout = range(task.pairs), task.layout
    if len(pairs) < 2:
        return None, 0.0
    # Of consecutive frames only the last pair is left out, since each other's answer is an input.
    is_chain = layout.evolves and np.array_equal(task.inputs[:, 1:], task.outputs[:, :-1])
    left_out = pairs[-1 if is_chain else -_MOST_LEFT_OUT :]
    batch = stacked([task.within_prompt([n for n in pairs if n != at], [at]) for at in left_out])
    change = batch.truth - batch.query if layout.evolves else np.zeros_like(batch.truth)
    kept = slice(None) if batch.mask is None else ~batch.mask_of_answers.ravel()
    errors, sizes, changes = (
        np.linalg.norm(each.reshape(-1, layout.output_channels)[kept], axis=0)
        for each in (predict(batch) - batch.truth, batch.truth, change)
    )
    # The worst channel counts, since a small one would vanish in a sum. One that is 0 cannot.
    error, over_change = (
        np.max(errors / np.where(each > 0, each, np.inf)) for each in (sizes, changes)
    )
    return float(error), float(over_change)


def warn_if_poor(predict: Predict, task: Batch) -> float | None:
    (error, over_change), y = estimated_errors(predict, task), task.outputs
    advice = "The task may be unlike those of its training, or the pairs too few"
    if error is None:
        warnings.warn("the error cannot be estimated from a single pair", stacklevel=4)
    elif not error <= _LARGE_ERROR:
        warnings.warn(
            f"the estimated error is {error:.0%}, from leaving out a pair. {advice}", stacklevel=4
        )
    elif over_change > _LITTLE_GAIN and error * np.abs(y).max() > _ROUNDING * np.ptp(y):
        warnings.warn(
            f"the estimated error of a step is {over_change:.0%} of the change between two frames, "
            f"so a forecast gains little on repeating the last frame. {advice}",
            stacklevel=4,
        )
    return error
