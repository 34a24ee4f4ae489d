"""Errors that no member of an ensemble shows, since all of them share a grid and its ends.

Frames have the shape (count, channels, grid…), and are in units of the prompt's spread.
"""

import numpy as np

from iclops.operators.bounds import sizes_of
from iclops.operators.equations.space import Space

_EDGE = 3  # points
_QUIET = 0.01  # of the greatest change


def lost_detail(space: Space, frames: np.ndarray) -> np.ndarray:
    """What comes to need the finest modes, and so may be lost on the frames' own solver."""
    detail = sizes_of(_finest(space, frames))
    return np.maximum.accumulate(np.maximum(detail[1:] - 2 * detail[0], 0))


def has_quiet_ends(given: np.ndarray, axis: int) -> bool:
    """Whether so little happens at this axis' ends that the frames do not tell what they are."""
    changes = np.abs(given - given[0])
    return bool(_edges(changes, axis).max() < _QUIET * changes.max())


def at_untried_ends(given: np.ndarray, frames: np.ndarray, axis: int) -> np.ndarray:
    """Once far more happens at the ends than in the prompt, that share of a frame is a guess."""
    tried = _edges(np.abs(given - given[0]), axis).max()
    changes = np.abs(frames[1:] - frames[0])
    beyond = np.maximum(_edges(changes, axis).max(axis=1) - 10 * tried, 0)
    share = np.maximum.accumulate(beyond / (changes.reshape(len(changes), -1).max(axis=1) + 1e-300))
    centred = frames[:1] - frames[:1].mean(tuple(range(2, frames.ndim)), keepdims=True)
    return share[:, None] * sizes_of(centred)


def breaks_ends(space: Space, given: np.ndarray, start: np.ndarray) -> bool:
    """Whether a start has a jump or a kink at the ends, where the prompt's frames have none."""
    ours, theirs = (np.abs(_finest(space, each)) for each in (start, given))
    usual = max(np.median(ours), 1e-5 * np.abs(start).max())
    for axis in space.axes:
        rough, known = (_edges(each, axis).max() for each in (ours, theirs))
        if rough > max(8 * usual, 10 * known, 0.9 * ours.max()):
            return True
    return False


def _finest(space: Space, frames: np.ndarray) -> np.ndarray:
    return space.values(space.state(frames) * (space.fineness > 2 / 3))


def _edges(frames: np.ndarray, axis: int) -> np.ndarray:
    """The values next to both ends, as a row for each frame."""
    return frames.take(range(-_EDGE, _EDGE), axis).reshape(len(frames), -1)
