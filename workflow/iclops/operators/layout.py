"""The shapes of the functions that an operator maps between."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, Literal, NamedTuple, Self

import numpy as np

Symmetry = Literal["shift", "reflect", "negate"]
"""A change that turns a task's pairs into those of an equally likely task."""
Ends = Literal["auto", "periodic", "walls", "fixed", "free"]
"""What is known of an axis' two ends."""
FEWEST_POINTS, MOST_CHANNELS = 8, 4


class Layout(NamedTuple):
    """A function is an array with an axis for each axis of the grid.

    If it has several values at each point, those are its **channels**, along one more, last axis.
    """

    grid: tuple[int, ...]
    """The points along each axis. A linear system has no grid, and a channel for each unknown."""
    input_channels: int = 1
    output_channels: int = 1
    periodic: bool = False
    """Whether the grid's last point is a neighbour of its first."""
    evolves: bool = False
    """Whether pairs are consecutive frames of a trajectory, so that an output can be an input."""

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)._replace(grid=tuple(fields["grid"]))

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self._shape(self.input_channels)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._shape(self.output_channels)

    def _shape(self, channels: int) -> tuple[int, ...]:
        return (*self.grid, channels) if channels > 1 or not self.grid else self.grid


def for_each_axis(ends: Sequence[Ends], axes: int) -> tuple[Ends, ...]:
    """One entry stands for all."""
    return (*ends, *ends)[:axes]


def channels_first(functions: np.ndarray, axes: int) -> np.ndarray:
    """(count, grid…, any channels) → (count, channels, grid…), for a grid of so many axes."""
    return np.moveaxis(functions.reshape(*functions.shape[: 1 + axes], -1), -1, 1)


def channels_last(functions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse, to functions of this shape."""
    return np.moveaxis(functions, 1, -1).reshape(len(functions), *shape)


def grid_fault(grid: tuple[int, ...], channels: int) -> str | None:
    """Why no equation can be fitted on this grid, if none can."""
    most = 2**16 if len(grid) == 2 and channels < 3 else 2**14  # more channels have many more terms
    if channels > MOST_CHANNELS:
        return f"there are {channels} channels, over the limit of {MOST_CHANNELS}; choose some"
    if min(grid) < FEWEST_POINTS:
        return f"the grid has {min(grid)} points along an axis, and {FEWEST_POINTS} are needed"
    if (values := channels * prod(grid)) > most:
        stride = ceil((values / most) ** (1 / len(grid)))
        return (
            f"a frame has {values:,} values, over the limit of {most:,}; keep one "
            f"point in {stride} along each axis, or fewer"
        )
    return None
