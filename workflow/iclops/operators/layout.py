"""The shapes of the functions that an operator maps between."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, Literal, NamedTuple, Self

import numpy as np

Symmetry = Literal["shift", "reflect", "negate"]
"""A change that turns a task's pairs into those of an equally likely task."""
Ends = Literal["auto", "periodic", "walls", "fixed", "free"]
"""What is known of an axis' two ends."""
Grid = tuple[int, ...]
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
    names: tuple[str, ...] = ()
    """Those of the output's channels, if they have any."""
    conditions: tuple[str, ...] = ()
    """A name for each known value at a point that is an input, and is not forecast."""
    masked: bool = False
    """Whether some points may be left out."""
    box: tuple[tuple[float, float], ...] = ()
    """For scattered points: their least and greatest coordinate in each direction. `grid` is then
    their number."""

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> Self:
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

        return cls(**{key: frozen(value) for key, value in fields.items()})

    def gridded(self, grid: tuple[int, ...] | None = None) -> Self:
        """For scattered points: a grid over their box, by default with about as many points."""
        if not self.box:
            return self
        sides = np.ptp(self.box, axis=1)
        # Directions in unlike units, such as a length and a pressure, count alike.
        sides = sides if sides.max() < 30 * sides.min() else np.ones(len(sides))
        step = (sides.prod() / self.grid[0]) ** (1 / len(sides))
        grid = grid or tuple(max(4, round(side / step)) for side in sides.tolist())
        return self._replace(grid=grid, masked=False, box=())

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self._shape(self.input_channels)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._shape(self.output_channels)

    def _shape(self, channels: int) -> tuple[int, ...]:
        return (*self.grid, channels) if channels > 1 or not self.grid else self.grid


def common_layout(parts: Sequence[Layout]) -> Layout:
    """One that has room for all these, which have as many axes."""
    first, *others = parts
    if not others:
        return first
    return Layout(
        max((part.grid for part in parts), key=prod),
        max(part.input_channels for part in parts),
        max(part.output_channels for part in parts),
        all(part.periodic for part in parts),
        first.evolves,
        conditions=tuple(dict.fromkeys(name for part in parts for name in part.conditions)),
        masked=any(part.masked for part in parts),
        box=first.box,
    )


def unmixable(first: Layout, second: Layout) -> str | None:
    if _kind(first)[:3] == _kind(second)[:3]:
        return None
    return f"one model cannot take both {in_words(first)} and {in_words(second)}"


def misfit(given: Layout, trained: Sequence[Layout]) -> str | None:
    """Why a model of these cannot take such functions, on whatever grid, if it cannot."""
    alike = [part for part in trained if _kind(part) == _kind(given)]
    if not alike:
        ours = " or ".join(dict.fromkeys(map(in_words, trained)))
        return f"they have {in_words(given)}, but the model trains on {ours}"
    if given.masked and not any(part.masked for part in trained):
        return "they have a mask, but the model trains without one"
    for part in alike:
        if given.names != part.names and set(given.names) == set(part.names):
            return f"their channels must be in the order of training: {', '.join(part.names)}"
    return None


def _kind(layout: Layout) -> tuple[object, ...]:
    channels = layout.input_channels, layout.output_channels
    return len(layout.grid), len(layout.box), layout.evolves, channels, set(layout.conditions)


def in_words(layout: Layout) -> str:
    where = f"at points in {len(layout.box)}-D" if layout.box else f"on a {len(layout.grid)}-D grid"
    where += f", with the conditions {', '.join(layout.conditions)}" * bool(layout.conditions)
    if layout.evolves:
        return f"frames of shape {layout.input_shape} {where}"
    return (
        f"inputs of shape {layout.input_shape} and outputs of shape {layout.output_shape} {where}"
    )


def for_each_axis(ends: Sequence[Ends], axes: int) -> tuple[Ends, ...]:
    """One entry stands for all."""
    return (*ends, *ends)[:axes]


def channels_first(functions: np.ndarray, axes: int) -> np.ndarray:
    """(count, grid…, any channels) → (count, channels, grid…), for a grid of so many axes."""
    return np.moveaxis(functions.reshape(*functions.shape[: 1 + axes], -1), -1, 1)


def channels_last(functions: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The inverse, to functions of this shape."""
    return np.moveaxis(functions, 1, -1).reshape(len(functions), *shape)


def equation_fault(layout: Layout) -> str | None:
    """Why no equation can be fitted to such functions, if none can."""
    if not layout.evolves:
        return "it needs trajectories, and these tasks are pairs"
    if layout.masked or layout.box:
        return "it needs a whole grid, and these tasks have a mask or scattered points"
    return grid_fault(layout.grid, layout.input_channels)


def grid_fault(grid: tuple[int, ...], channels: int) -> str | None:
    """Why no equation can be fitted on this grid, if none can."""
    if len(grid) > 2:
        return "an equation is fitted on a grid of one axis or two, and this has three"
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
