"""A user's trajectories or pairs, from a file or a folder of files, one task at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import prod
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import has_equal_ends, mirrored_axes, repeats_its_end
from iclops.core.notes import counted, listed, log
from iclops.io.array_files import ENDINGS, Arrays, holds_arrays, opened
from iclops.io.axes import named_axes
from iclops.io.axes_by_values import check_axes
from iclops.io.files import blamed, known_files
from iclops.io.labelled import is_zarr
from iclops.io.missing import refuse_blank_end
from iclops.io.recorded_array import RecordedArray
from iclops.io.recording_parts import Names, Part, Request, parts_of

_GLIMPSE = 12, 2**20  # the tasks or frames, and the values, that are looked at ahead of reading


@dataclass(frozen=True)
class Recording:
    path: Path
    parts: list[Part]
    points: tuple[slice, ...]
    """The points that are taken along each axis of the grid."""
    sources: list[Path]
    """What its values depend on besides the visible files under `path`."""
    open_file: Callable[[Path], AbstractContextManager[Arrays]] = opened

    @property
    def first(self) -> RecordedArray:
        return self.parts[0][0][0]

    @property
    def tasks(self) -> int:
        return sum(part[0][0].size("task") for part in self.parts)

    @property
    def length(self) -> int:
        """The frames or pairs of each task."""
        return len(self.first.frames)

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(
            len(range(n)[part]) for n, part in zip(self.first.grid, self.points, strict=True)
        )

    @property
    def channels(self) -> list[int]:
        """The number of channels of each field: the frames alone, or the inputs and outputs."""
        return _channels(self.parts[0])

    @property
    def values_held(self) -> int:
        """The most values that reading has in memory at once."""
        return max(sum(a.values_held(self.points) for a in _arrays(part)) for part in self.parts)

    def origins(self, numbers: Iterable[int]) -> set[tuple[Path, str, int]]:
        """The file, the array and the place in it of each of these tasks' values."""
        return {(a.file.resolve(), a.name, n) for p, n in self._places(numbers) for a in _arrays(p)}

    def names(self, numbers: Iterable[int]) -> list[str]:
        """These tasks, as a message names them."""
        return [part[0][0].place(task) for part, task in self._places(numbers)]

    def _places(self, numbers: Iterable[int]) -> list[tuple[Part, int]]:
        places = [(part, task) for part in self.parts for task in range(part[0][0].size("task"))]
        return [places[number] for number in numbers]

    def read(self, numbers: Sequence[int]) -> Iterator[list[np.ndarray]]:
        """Each of these tasks' fields, of shape (length, grid…, channels). The numbers ascend."""
        for file, in_file in groupby(self._places(numbers), lambda at: at[0][0][0].file):
            with self.open_file(file) as arrays:
                for part, chosen in groupby(in_file, lambda at: at[0]):
                    tasks = [task for _, task in chosen]
                    fields = [self._field(arrays, field, tasks) for field in part]
                    for task, values in zip(tasks, zip(*fields, strict=True), strict=True):
                        if (array := part[0][0]).noun == "frame":
                            refuse_blank_end(values[0], partial(array.place, task))
                        yield list(values)

    def _field(
        self, arrays: Arrays, field: list[RecordedArray], tasks: list[int]
    ) -> Iterator[np.ndarray]:
        channels = [array.tasks(arrays[array.name], tasks, self.points) for array in field]
        return (np.concatenate(each, -1) for each in zip(*channels, strict=True))


def open_recording(
    path: Path, names: Names, axes: Sequence[str], every: int, stride: int, periodic: bool = False
) -> Recording:
    """Without `names` or `axes`, they are told from the file. Only a few tasks are read."""
    is_folder = path.is_dir() and not is_zarr(path)
    take, has_tasks = slice(0, None, every), None if is_folder else True
    request = Request(names, named_axes(axes) if axes else (), take, has_tasks)
    files = (
        known_files(path, lambda f: holds_arrays(f) and f.exists(), ENDINGS)
        if is_folder
        else [path]
    )
    found = recording_of(path, files, request)
    if not (axes or found.first.has_named_axes):
        check_axes(found.first, lambda: _glimpse(found)[-1])
    if periodic:
        found = _without_repeated_ends(found, stride)
        for size in found.grid:
            if size % stride:
                raise IclopsError(
                    f"{path}: a stride of {stride} does not divide its {size} periodic points, so "
                    "the step from the last point to the first would be shorter than the others"
                )
    found = replace(found, points=tuple(slice(0, each.stop, stride) for each in found.points))
    say_what_was_read(found)
    return found


def recording_of(
    path: Path,
    files: list[Path],
    request: Request,
    open_file: Callable[[Path], AbstractContextManager[Arrays]] = opened,
) -> Recording:
    parts, sources = [], {file: None for file in files if is_zarr(file)}
    for file in files:
        with open_file(file) as arrays:
            parts += (found := list(parts_of(file, arrays, request)))
            with blamed(file):
                linked = {
                    s for part in found for a in _arrays(part) for s in arrays[a.name].sources()
                }
        sources |= dict.fromkeys(sorted(linked - {file}))
    first = parts[0][0][0]
    for part in parts:
        for array in _arrays(part):
            _check_alike(array, first, ("time", "x", "y"))
            _check_alike(array, part[0][0], ("task",))
            if mirrored_axes(array.directions, first.directions):
                raise IclopsError(
                    f"the coordinates of {array} run the other way than those of {first}"
                )
        if _channels(part) != _channels(parts[0]):
            raise IclopsError(f"{part[0][0]} has other channels than {first}")
    return Recording(path, parts, (slice(None),) * len(first.grid), list(sources), open_file)


def say_what_was_read(found: Recording) -> None:
    log.info(
        "%s: %s of %s on a grid of %s, from %s with the axes %s%s",
        found.path,
        counted(found.tasks, "task"),
        counted(found.length, found.first.noun),
        " × ".join(map(str, found.grid)),
        listed(array.name for array in _arrays(found.parts[0])),
        ", ".join(found.first.axes),
        "; the frames are reversed, since the times fall" * (found.first.frames.step < 0),
    )


def _glimpse(recording: Recording) -> list[np.ndarray]:
    """Each field's first frames or pairs, of the first few tasks."""
    (most, values), size = _GLIMPSE, prod(recording.grid) * sum(recording.channels)
    length = min(most, max(2, values // size))
    count = min(most, recording.tasks, max(1, values // (size * length)))
    parts = [
        [[replace(array, frames=array.frames[:length]) for array in field] for field in part]
        for part in recording.parts[:count]
    ]
    tasks = replace(recording, parts=parts).read(range(count))
    return [np.stack(field, dtype=np.float64) for field in zip(*tasks, strict=True)]


def _without_repeated_ends(recording: Recording, stride: int) -> Recording:
    """Equal but flat ends count as one only on a grid such as that of 257 points with stride 4."""
    values = np.concatenate(_glimpse(recording), axis=-1)
    ends = [
        repeats_its_end(values, axis)
        or (size % stride == size % 2 == 1 and has_equal_ends(values, axis))
        for axis, size in enumerate(recording.grid, 2)
    ]
    if any(ends):
        log.info("%s: the grid's last point repeats its first, and is left out", recording.path)
    return replace(recording, points=tuple(slice(-1 if end else None) for end in ends))


def _arrays(part: Part) -> list[RecordedArray]:
    return [array for field in part for array in field]


def _channels(part: Part) -> list[int]:
    return [sum(array.size("channel") for array in field) for field in part]


def _check_alike(array: RecordedArray, other: RecordedArray, axes: Sequence[str]) -> None:
    for axis in axes:
        ours, theirs = (each.size(axis) if axis in each.axes else 0 for each in (array, other))
        if ours != theirs:
            message = {"time": f"{array.noun}s", "task": "tasks"}.get(axis, f"points along {axis}")
            raise IclopsError(
                f"the arrays are ragged: {array} has {ours or 'no'} {message}, "
                f"and {other} has {theirs or 'none'}"
            )
