"""The shapes of the functions that an operator maps between."""

from typing import Any, Literal, NamedTuple, Self

Symmetry = Literal["shift", "reflect", "negate"]
"""A change that turns a task's pairs into those of an equally likely task."""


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
