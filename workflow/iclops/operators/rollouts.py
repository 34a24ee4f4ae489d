"""A **rollout** predicts the next frame, takes that as its query, and so on."""

from dataclasses import dataclass

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import has_diverged
from iclops.operators.batch import Batch, Predict, filled
from iclops.operators.tasks import Map

BLOWN_UP = 100  # times the greatest value of the given frames
_MOST_STEPS, _MOST_VALUES = 100_000, 2**28


def check_steps(steps: object, values: int = 1) -> None:
    """`values` is the size of a frame."""
    if not isinstance(steps, int | np.integer) or not 1 <= steps <= _MOST_STEPS:
        raise IclopsError(f"steps must be a whole number from 1 to {_MOST_STEPS:,}, not {steps!r}")
    if steps * values > _MOST_VALUES:
        raise IclopsError(f"on this grid, the limit is {_MOST_VALUES // values:,} steps")


def roll_out(step: Map, start: np.ndarray, steps: int, limit: float) -> np.ndarray:
    """Advance frames of shape (tasks, 1, points…), and give (tasks, steps, points…)."""
    frames = [start]
    for number in range(1, steps + 1):
        with np.errstate(all="ignore"):
            frames.append(step(frames[-1]))
        check_frame(frames[-1], number, steps, limit)
    return np.concatenate(frames[1:], axis=1)


def check_frame(frame: np.ndarray, number: int, steps: int, limit: float) -> None:
    if not (greatest := np.abs(frame).max()) < limit:
        raise IclopsError(
            f"the rollout blew up at step {number} of {steps}: a value "
            + (f"reaches {greatest:.3g}" if np.isfinite(greatest) else "is not finite")
        )


@dataclass(frozen=True)
class Rolling:
    """Makes rollouts with a method that looks one step ahead.

    A task's frames are NaN from the step at which it diverges, and the other tasks go on.
    """

    predict: Predict
    slides: bool = False

    def __call__(self, batch: Batch) -> np.ndarray:
        if not batch.steps:
            return self.predict(batch)
        start, mask, is_lost = batch.query, batch.mask_of_answers, np.zeros(len(batch.query), bool)
        frames = np.full((len(start), batch.steps, *start.shape[2:]), np.nan, start.dtype)
        for step in range(batch.steps):
            with np.errstate(all="ignore"):
                frame = np.array(filled(self.predict(batch.of_queries(0, 1)), mask), start.dtype)
            if (is_lost := is_lost | has_diverged(frame, 1)).all():
                break
            frames[~is_lost, step] = frame[~is_lost, 0]
            frame[is_lost] = start[is_lost]  # a method need not cope with NaN
            batch = batch.advanced(frame, self.slides)
        return frames
