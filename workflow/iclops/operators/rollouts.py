"""A **rollout** predicts the next frame, takes that as its query, and so on."""

import numpy as np

from iclops.core.errors import IclopsError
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
        if not (greatest := np.abs(frames[-1]).max()) < limit:
            raise IclopsError(
                f"the rollout blew up at step {number} of {steps}: a value "
                + (f"reaches {greatest:.3g}" if np.isfinite(greatest) else "is not finite")
            )
    return np.concatenate(frames[1:], axis=1)
