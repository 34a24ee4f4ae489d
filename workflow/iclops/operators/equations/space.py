"""A grid with its ends, and the modes in which diffusion is diagonal on it.

Those are Fourier modes along a periodic axis, and sines or cosines between walls. Arrays have the
grid's axes last. A mode's coefficient does not depend on the number of points.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import fft
from scipy.ndimage import correlate1d

Wall = Literal["fixed", "free"]
"""A wall holds the value, or lets nothing diffuse through."""

_SLOPE = np.array([1, -8, 0, 8, -1]) / 12


class Line(NamedTuple):
    """One axis of a grid."""

    points: int
    length: float = 2 * np.pi
    walls: tuple[Wall, Wall] | None = None
    """Without any, the axis is periodic."""
    on_walls: bool = False
    """Whether the first and last points lie on the walls, and not half a cell inside."""

    @property
    def cells(self) -> int:
        return self.points - self.on_walls

    @property
    def spacing(self) -> float:
        return self.length / self.cells

    @property
    def is_fixed(self) -> list[bool]:
        """For either end, whether it is a fixed wall."""
        return [wall == "fixed" for wall in self.walls or ("", "")]

    @property
    def held(self) -> list[int]:
        """How many points at either end lie on a fixed wall, and so have no mode."""
        return [int(self.on_walls and is_fixed) for is_fixed in self.is_fixed]

    @property
    def places(self) -> np.ndarray:
        """From 0 at the first wall to 1 at the second."""
        first = 0.5 if self.walls and not self.on_walls else 0.0
        return (np.arange(self.points) + first) / self.cells

    def with_cells(self, cells: int) -> Self:
        return self._replace(points=cells + self.on_walls)

    def wavenumbers(self, is_halved: bool) -> np.ndarray:
        if not self.walls:
            frequencies = fft.rfftfreq if is_halved else fft.fftfreq
            return 2 * np.pi * frequencies(self.points, self.spacing)
        counts = np.arange(self.points - sum(self.held)) + self.walls.count("fixed") / 2
        return np.pi * counts / self.length

    def transform(self, array: np.ndarray, axis: int, is_inverse: bool) -> np.ndarray:
        assert self.walls
        (low, high), is_sine = self.held, self.walls[0] == "fixed"
        kind = (1 if self.on_walls else 2) + 2 * (self.walls[0] != self.walls[1])
        inner: Any = (..., slice(low, self.points - high), *[slice(None)] * (-1 - axis))
        if not is_inverse:
            return (fft.dst if is_sine else fft.dct)(array[inner], kind, axis=axis, norm="forward")
        values = np.zeros((*array.shape[:axis], self.points, *array.shape[axis:][1:]))
        values[inner] = (fft.idst if is_sine else fft.idct)(array, kind, axis=axis, norm="forward")
        return values


@dataclass(frozen=True, eq=False)
class Space:
    lines: tuple[Line, ...]
    wall_values: np.ndarray | None = None
    """Of shape (channels, axes, 2), for the fixed walls. None stands for zeros."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(line.points for line in self.lines)

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.lines), 0))

    @cached_property
    def periodic(self) -> tuple[int, ...]:
        return tuple(axis for axis in self.axes if not self.lines[axis].walls)

    @property
    def has_walls(self) -> bool:
        return len(self.periodic) < len(self.lines)

    @cached_property
    def wavenumbers(self) -> Sequence[np.ndarray]:
        each = (self.lines[a].wavenumbers((a,) == self.periodic[-1:]) for a in self.axes)
        return np.meshgrid(*each, indexing="ij")

    @cached_property
    def squares(self) -> np.ndarray:
        """|k|² of each mode."""
        return np.sum(np.square(self.wavenumbers), axis=0)

    @cached_property
    def curvatures(self) -> list[np.ndarray]:
        """For each axis, what −∂² multiplies a mode by. Across walls it is the second difference,
        since k² would ring wherever the second derivative does not vanish at a fixed wall."""
        return [
            (2 / line.spacing * np.sin(k * line.spacing / 2) if line.walls else k) ** 2
            for k, line in zip(self.wavenumbers, self.lines, strict=True)
        ]

    @cached_property
    def fineness(self) -> np.ndarray:
        """Each mode's wavenumber as a share of the grid's greatest, along the worse axis."""
        pairs = zip(self.wavenumbers, self.lines, strict=True)
        return np.max([np.abs(k) * line.spacing / np.pi for k, line in pairs], axis=0)

    def power(self, modes: np.ndarray) -> np.ndarray:
        """In units in which white noise has its variance in every mode."""
        count = math.prod(line.cells * (2 if line.walls else 1) for line in self.lines)
        return count * np.square(np.abs(modes))

    def size(self, modes: np.ndarray) -> float:
        """The root mean square of their values. It is infinite if any is not finite."""
        size = float(np.sqrt(np.square(self.values(modes)).mean()))
        return size if size < 1e30 else np.inf

    def modes(self, values: np.ndarray) -> np.ndarray:
        for axis in self.axes:
            if self.lines[axis].walls:
                values = self.lines[axis].transform(values, axis, False)
        if len(self.periodic) == 1:  # a third of the overhead of rfftn
            return np.fft.rfft(values, axis=self.periodic[0], norm="forward")
        return fft.rfft2(values, norm="forward") if self.periodic else values

    def values(self, modes: np.ndarray) -> np.ndarray:
        if len(self.periodic) == 1:
            (axis,) = self.periodic
            modes = np.fft.irfft(modes, self.shape[axis], axis, norm="forward")
        elif self.periodic:
            modes = fft.irfft2(modes, self.shape, norm="forward")
        for axis in self.axes:
            if self.lines[axis].walls:
                modes = self.lines[axis].transform(modes, axis, True)
        return modes

    def state(self, frames: np.ndarray) -> np.ndarray:
        """The modes of frames (…, channels, grid…), less what the walls' values account for."""
        return self.modes(frames - self.lift)

    def frames(self, state: np.ndarray) -> np.ndarray:
        values = self.values(state)
        return values if self.wall_values is None else values + self.lift

    @cached_property
    def lift(self) -> np.ndarray | float:
        """The harmonic function that has the walls' values, by the five-point Laplacian."""
        if self.wall_values is None:
            return 0.0
        edges, source = np.zeros((2, len(self.wall_values), *self.shape))
        eigenvalues = np.sum(self.curvatures, axis=0)
        for axis, line in enumerate(self.lines):
            for side in np.flatnonzero(line.is_fixed):
                value = self.wall_values[:, axis, side].reshape(-1, *[1] * (len(self.lines) - 1))
                nearest = (0, -1)[side] + (1, -1)[side] * line.on_walls
                inflow = value * (2 - line.on_walls) / line.spacing**2
                source.swapaxes(1, 1 + axis)[:, nearest] += inflow
                edges.swapaxes(1, 1 + axis)[:, -side] = value * line.on_walls
        return edges + self.values(self.modes(source) / np.where(eigenvalues, eigenvalues, 1))

    def stream_function(self, modes: np.ndarray) -> np.ndarray:
        """The modes of ψ, from those of −Δψ."""
        return modes / np.where(self.squares, self.squares, np.inf)

    def slope(self, values: np.ndarray, axis: int) -> np.ndarray:
        """By differences of fourth order, and of second order at the ends. It is for walls."""
        along, spacing = values.swapaxes(axis, -1), self.lines[axis].spacing
        slopes = correlate1d(along, _SLOPE / spacing)
        ends = np.array([[-3, -1], [4, 0], [-1, 1]]) / (2 * spacing)
        slopes[..., :2], slopes[..., -2:] = along[..., :3] @ ends, along[..., -3:] @ -np.flip(ends)
        return slopes.swapaxes(axis, -1)

    def with_cells(self, cells: Sequence[int]) -> Self:
        lines = (line.with_cells(count) for line, count in zip(self.lines, cells, strict=True))
        return replace(self, lines=tuple(lines))

    def taken_from(self, modes: np.ndarray) -> np.ndarray:
        """The modes of the same space with another number of points, cut off or padded."""
        for axis, size in zip(self.axes, self.squares.shape, strict=True):
            if (theirs := modes.shape[axis]) != size:
                kept = np.arange(min(size, theirs))
                if axis in self.periodic[:-1]:  # this axis has negative wavenumbers too
                    kept = np.arange(-((len(kept) - 1) // 2), (len(kept) + 1) // 2)
                elif axis in self.periodic:  # the last may be Nyquist's, which has no phase
                    kept = kept[:-1]
                given = modes.swapaxes(axis, -1)
                modes = np.zeros((*given.shape[:-1], size), given.dtype)
                modes[..., kept] = given[..., kept]
                modes = modes.swapaxes(axis, -1)
        return modes

    def sampled(self, state: np.ndarray, finer: "Space") -> np.ndarray:
        """At this grid's points, the frames of a state of another. Cutting modes off would ring."""
        strides = [
            1 if ours.walls and not ours.on_walls else -(-theirs.cells // ours.cells)
            for ours, theirs in zip(self.lines, finer.lines, strict=True)
        ]
        whole = self.with_cells(
            [n * line.cells for n, line in zip(strides, self.lines, strict=True)]
        )
        points: Any = (..., *(slice(None, None, n) for n in strides))
        return whole.frames(whole.taken_from(state))[points]

    def own_points(self, frames: np.ndarray) -> np.ndarray:
        """Without any last point that repeats the first."""
        points: Any = (..., *map(slice, self.shape))
        return frames[points]
