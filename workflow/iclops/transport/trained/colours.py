"""Give a picture the colours of another, by transport between their pixels."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import map_coordinates

_LEVELS = {1: 256, 3: 33}
"""For grey and for colour: how many evenly spaced levels of each channel the map is computed at."""


def recoloured(move: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """Apply a map to pixels (count, channels), whose values are from 0 to 1.

    The map is computed on a grid of colours and interpolated, so a large picture costs little more
    than a small one. Only the corners of those cells of the grid that hold a pixel are computed.
    """
    channels = pixels.shape[1]
    levels = _LEVELS[channels]
    places = pixels.T * (levels - 1)
    needed = np.zeros((levels,) * channels, bool)
    needed[tuple(np.minimum(places.astype(np.intp), levels - 2))] = True
    for axis in range(channels):
        needed |= np.roll(needed, 1, axis)
    grid = np.zeros((channels, *needed.shape))
    grid[:, needed] = move(np.argwhere(needed) / (levels - 1)).T
    moved = [map_coordinates(values, places, order=1, mode="nearest") for values in grid]
    return np.clip(np.stack(moved, axis=1), 0, 1)
