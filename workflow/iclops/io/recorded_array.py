"""One array of a recording, once the roles of its axes are known, and how its tasks are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.axes import ORDER, SPACE, Axes
from iclops.io.missing import check_values, refuse_codes
from iclops.io.stored_array import StoredArray

_LEAST_BLOCK, _MOST_BLOCK = 2**15, 2**25  # values


@dataclass(frozen=True)
class RecordedArray:
    file: Path
    name: str
    axes: Axes
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    frames: range
    """The frames or pairs that are taken, in the order of time."""
    directions: tuple[int, ...]
    """For each axis of the grid: 1 if its coordinates rise, −1 if they fall, 0 if it has none."""
    noun: str
    """`frame` or `pair`."""
    has_named_axes: bool
    """Whether the file itself says what every axis is."""
    told_by_length: Axes
    """The axes that are known only from the lengths of their coordinates."""

    def __str__(self) -> str:
        return f"{self.file}, {self.name}"

    def size(self, role: str) -> int:
        return prod(size for size, axis in zip(self.shape, self.axes, strict=True) if axis == role)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(self.size(axis) for axis in SPACE if axis in self.axes)

    @property
    def has_y_first(self) -> bool:
        """Whether the grid's axes are stored in reverse."""
        space = [axis for axis in self.axes if axis in SPACE]
        return len(space) > 1 and space == sorted(space, reverse=True)

    def place(self, task: int, frame: int | None = None) -> str:
        """`frame` counts those that are taken."""
        where = f"{self}, task {task + 1}" if "task" in self.axes else str(self)
        return where if frame is None else f"{where}, {self.noun} {self.frames[frame] + 1}"

    def block(self, points: Sequence[slice]) -> int:
        """How many tasks are read at once.

        A compressed chunk is unpacked whole, so all the tasks that it reaches are taken together.
        """
        chunk = self.chunks[self.axes.index("task")] if "task" in self.axes else 1
        values = max(1, self.values_of_task(points))
        return min(chunk * -(-_LEAST_BLOCK // (chunk * values)), max(1, _MOST_BLOCK // values))

    def values_of_task(self, points: Sequence[slice]) -> int:
        kept = (len(range(size)[part]) for size, part in zip(self.grid, points, strict=True))
        return len(self.frames) * prod(kept) * self.size("channel")

    def values_held(self, points: Sequence[slice]) -> int:
        """The most values that are in memory at once."""
        tasks = min(self.block(points), self.size("task"))
        unthinned = tasks * prod(self.shape) // self.size("task")
        return tasks * self.values_of_task(points) + min(unthinned, _MOST_BLOCK) + prod(self.chunks)

    def tasks(
        self, stored: StoredArray, numbers: Sequence[int], points: Sequence[slice]
    ) -> Iterator[np.ndarray]:
        """These tasks at these `points`, each (length, grid…, channels). The numbers ascend."""
        block = self.block(points)
        for _, group in groupby(numbers, lambda number: number // block):
            chosen = list(group)
            values = self._read(stored, range(chosen[0], chosen[-1] + 1), points)
            for number in chosen:
                yield values[number - chosen[0]]

    def _read(self, stored: StoredArray, tasks: range, points: Sequence[slice]) -> np.ndarray:
        """Grids are read whole and thinned here, since HDF5 is slow to skip single points."""
        order = sorted(range(len(self.axes)), key=lambda at: ORDER.index(self.axes[at]))
        is_reversed = self.frames.step < 0
        frames = self.frames[::-1] if is_reversed else self.frames
        count = max(1, _MOST_BLOCK // (len(tasks) * prod(self.grid) * self.size("channel")))
        pieces = []
        for taken in (frames[start : start + count] for start in range(0, len(frames), count)):
            parts = {"task": tasks, "time": taken}
            index = tuple(
                slice(part.start, part[-1] + 1, part.step)
                if (part := parts.get(a))
                else slice(None)
                for a in self.axes
            )
            piece = stored.read(index).transpose(order)
            piece = piece.reshape(len(tasks), len(taken), *self.grid, -1)[:, :, *points]
            pieces.append(np.ascontiguousarray(piece))
        values = np.concatenate(pieces, axis=1) if pieces[1:] else pieces[0]
        return values[:, ::-1] if is_reversed else values

    def checked(self, values: np.ndarray, task: int) -> np.ndarray:
        def place(entry: int, _: int) -> str:
            return self.place(task, entry // values[0].size)

        column = values.reshape(-1, 1)
        check_values(column, place)
        refuse_codes(column, place)
        if max(float(column.max()), -float(column.min())) > float(np.finfo(np.float32).max):
            raise IclopsError(
                f"{self.place(task)}: a value is too large for float32; change the units"
            )
        return values
