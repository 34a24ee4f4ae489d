"""A user's trajectories or pairs, from a file or a folder of files, one task at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby, pairwise
from math import prod
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import has_equal_ends, mirrored_axes, repeats_its_end
from iclops.core.notes import counted, listed, log
from iclops.io.array_files import ENDINGS, holds_arrays, opened
from iclops.io.axes import ORDER, SPACE, named_axes, refuse_order
from iclops.io.files import blamed, known_files
from iclops.io.known_arrays import NOTHING_KNOWN, KnownNames, covered, known_of
from iclops.io.missing import refuse_blank_end
from iclops.io.recorded_array import RecordedArray
from iclops.io.recording_parts import Names, Part, Request, parts_of
from iclops.io.stored_array import Arrays
from iclops.io.variables import given_names, recorded_variable
from iclops.io.xarray_files import is_zarr

_GLIMPSE = 12, 2**20  # the tasks or frames, and the values, that are looked at ahead of reading
_SMOOTH = 0.2  # neighbours' mean squared difference, over that of any two


@dataclass(frozen=True)
class Recording:
    path: Path
    parts: list[Part]
    points: tuple[slice, ...]
    """The points that are taken along each axis of the grid."""
    sources: list[Path]
    """What its values depend on besides the visible files under `path`."""
    open_file: Callable[[Path], AbstractContextManager[Arrays]]
    mask: str | None
    channel_names: tuple[str, ...]
    """Those of the last field's channels, if the file has any."""

    @property
    def first(self) -> RecordedArray:
        return self.parts[0].first

    @cached_property
    def places(self) -> list[tuple[Part, int]]:
        """Each task's part, and its number within that."""
        return [(part, task) for part in self.parts for task in range(part.first.size("task"))]

    @property
    def tasks(self) -> int:
        return len(self.places)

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
        return self.parts[0].channels

    @property
    def conditions(self) -> list[str]:
        return self.parts[0].conditions

    @property
    def values_held(self) -> int:
        """The most values that reading has in memory at once."""
        return max(sum(a.values_held(self.points) for a in part.arrays) for part in self.parts)

    def origins(self, numbers: Iterable[int]) -> set[tuple[Path, str, int]]:
        """The file, the array and the place in it of each of these tasks' values."""
        places = (self.places[number] for number in numbers)
        return {(a.file.resolve(), a.name, task) for part, task in places for a in part.arrays}

    def names(self, numbers: Iterable[int]) -> list[str]:
        """These tasks, as a message names them."""
        places = (self.places[number] for number in numbers)
        return [part.first.place(task) for part, task in places]

    def box(self) -> tuple[tuple[float, float], ...]:
        """For scattered points: the least and the greatest of each of their coordinates."""
        ends = []
        for part in self.parts:
            if own := [each for each in part.beside if each.key == "coordinates"]:
                with self.open_file(part.first.file) as arrays:
                    ends.append(np.hstack([each.ends(arrays[each.name]) for each in own]))
        limits = (np.min(ends, axis=(0, 1)), np.max(ends, axis=(0, 1))) if ends else ()
        return tuple(zip(*(each.tolist() for each in limits), strict=True))

    def read(
        self, numbers: Sequence[int], beyond: bool = False
    ) -> Iterator[tuple[list[np.ndarray], dict[str, np.ndarray]]]:
        """Each of these tasks' fields, of shape (length, grid…, channels), and what else is known.

        The numbers ascend. With `beyond`, a forcing goes on after the frames as far as it can.
        """
        places = (self.places[number] for number in numbers)
        for file, in_file in groupby(places, lambda place: place[0].first.file):
            with self.open_file(file) as arrays:
                for part, chosen in groupby(in_file, lambda place: place[0]):
                    tasks = [task for _, task in chosen]
                    read = (a.tasks(arrays[a.name], tasks, self.points) for a in part.arrays)
                    for task, *values in zip(tasks, *read, strict=True):
                        yield self._task(arrays, part, task, values, beyond)

    def _task(
        self, arrays: Arrays, part: Part, task: int, values: list[np.ndarray], beyond: bool
    ) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        first = part.first
        read = {
            each: each.read(arrays[each.name], task, first.frames, self.points, beyond)
            for each in part.beside
        }
        known = known_of(first.place(task), self.mask, read, values)
        mask, unchecked = known["mask"][0] if self.mask else None, iter(values)
        fields = [
            np.concatenate([a.checked(covered(next(unchecked), mask), task) for a in field], -1)
            for field in part.fields
        ]
        if first.noun == "frame":
            refuse_blank_end(fields[0], partial(first.place, task))
        return fields, known


def open_recording(
    path: Path,
    names: Names,
    axes: Sequence[str],
    every: int,
    stride: int,
    periodic: bool = False,
    known: KnownNames = NOTHING_KNOWN,
) -> Recording:
    """Without `names` or `axes`, they are told from the file. Only a few tasks are read."""
    is_folder = path.is_dir() and not is_zarr(path)
    take, has_tasks = slice(0, None, every), None if is_folder else True
    request = Request(names, named_axes(axes) if axes else (), take, has_tasks, known=known)
    files = (
        known_files(path, lambda f: holds_arrays(f) and f.exists(), ENDINGS)
        if is_folder
        else [path]
    )
    found = recording_of(path, files, request)
    if "task" in found.first.axes and not (axes or found.first.has_named_axes):
        _check_axes(found)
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
    parts: list[Part] = []
    sources = dict.fromkeys(filter(is_zarr, files))
    for file in files:
        with open_file(file) as arrays:
            found = list(parts_of(file, arrays, request))
            used = {a.name for part in found for each in (part.arrays, part.beside) for a in each}
            with blamed(file):
                linked = {source for name in used for source in arrays[name].sources()}
            if not parts:
                names = given_names([recorded_variable(arrays, a) for a in found[0].fields[-1]])
        parts += found
        sources |= dict.fromkeys(sorted(linked - {file}))
    first = parts[0].first
    for part in parts:
        for array in part.arrays:
            _check_alike(array, first, ("time", *SPACE))
            _check_alike(array, part.first, ("task",))
            if mirrored_axes(array.directions, first.directions):
                raise IclopsError(
                    f"the coordinates of {array} run the other way than those of {first}"
                )
        if part.channels != parts[0].channels or part.conditions != parts[0].conditions:
            raise IclopsError(f"{part.first} has other channels than {first}")
    if request.known.coordinates and first.grid[1:]:
        raise IclopsError(
            f"{first} seems to be on a grid. With coordinates, one axis x counts the points; name "
            "the axes, as in [task, time, x]"
        )
    points = (slice(None),) * len(first.grid)
    return Recording(path, parts, points, list(sources), open_file, request.known.mask, names)


def say_what_was_read(found: Recording) -> None:
    log.info(
        "%s: %s of %s on a grid of %s, from %s with the axes %s%s",
        found.path,
        counted(found.tasks, "task"),
        counted(found.length, found.first.noun),
        " × ".join(map(str, found.grid)),
        listed(array.name for array in found.parts[0].arrays),
        ", ".join(found.first.axes),
        "; the frames are reversed, since the times fall" * (found.first.frames.step < 0),
    )


def _glimpse(recording: Recording) -> list[np.ndarray]:
    """Each field's first frames or pairs, of the first few tasks."""
    (most, values), size = _GLIMPSE, prod(recording.grid) * sum(recording.channels)
    length = min(most, max(2, values // size))
    count = min(most, recording.tasks, max(1, values // (size * length)))
    parts = []
    for part in recording.parts[:count]:
        cut = [[replace(a, frames=a.frames[:length]) for a in field] for field in part.fields]
        parts.append(Part(cut, part.beside))
    tasks = replace(recording, parts=parts).read(range(count))
    return [
        np.stack(field, dtype=np.float64)
        for field in zip(*(fields for fields, _ in tasks), strict=True)
    ]


def _check_axes(recording: Recording) -> None:
    """Check their order against the values: neighbouring points are alike, and tasks are not."""
    array = recording.first
    taken = tuple("pair" if (axis, array.noun) == ("time", "pair") else axis for axis in array.axes)
    for rival in array.told_by_length:
        if array.size(rival) == array.size("task"):
            values = _glimpse(recording)[-1]
            if not _roughness(np.moveaxis(values, ORDER.index(rival), 0)) < _roughness(values) / 2:
                swapped = tuple({"task": rival, rival: "task"}.get(a, a) for a in array.axes)
                refuse_order(str(array), array.shape, [taken, swapped])
    if array.axes[:2] == ("task", "time") and "time" in array.told_by_length:
        return  # a plane's times would be first or last
    if len(array.axes) == 3 and _may_be_one_task_on_a_plane(array, _glimpse(recording)[-1]):
        refuse_order(str(array), array.shape, [taken, (taken[array.axes.index("time")], "x", "y")])


def _may_be_one_task_on_a_plane(array: RecordedArray, values: np.ndarray) -> bool:
    if array.noun == "pair":
        return array.size("time") == array.size("x") or _is_smooth(values.swapaxes(0, 1))
    # A sweep of a parameter is smooth too, but then all tasks start alike.
    starts = values[:, 0]
    return _is_smooth(values) and not (np.ptp(starts) and (starts == starts[0]).all())


def _is_smooth(values: np.ndarray) -> bool:
    """Along the first axis."""
    return len(values) >= 8 and _roughness(values) < _SMOOTH * 2 * float(values.var(axis=0).mean())


def _roughness(values: np.ndarray) -> float:
    """The mean squared difference between neighbours along the first axis."""
    squares = [np.mean((after - before) ** 2) for before, after in pairwise(values)]
    return float(np.mean(squares or [np.nan]))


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


def _check_alike(array: RecordedArray, other: RecordedArray, axes: Sequence[str]) -> None:
    for axis in axes:
        ours, theirs = (each.size(axis) if axis in each.axes else 0 for each in (array, other))
        if ours != theirs:
            message = {"time": f"{array.noun}s", "task": "tasks"}.get(axis, f"points along {axis}")
            raise IclopsError(
                f"the arrays are ragged: {array} has {ours or 'no'} {message}, "
                f"and {other} has {theirs or 'none'}"
            )
