"""A user's trajectories or pairs, from a file or a folder of files, one task at a time.

A **field** is the frames of a trajectory, or else the inputs or the outputs of pairs. Its channels
may be in several arrays. A name such as `*/data` stands for an array in each group of an HDF5 file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from math import prod
from pathlib import Path

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.hints import suggestion
from iclops.common.missing import check_values
from iclops.common.notes import counted, listed, log
from iclops.files.array_files import ENDINGS, Reader, Shapes, is_matlab, reading, shapes_of
from iclops.files.axes import ORDER, Axes, coordinate_lengths, inferred_axes, named_axes

Names = Sequence[Sequence[str]]
"""For each field, the names of its arrays."""

_FLUID_FIELDS = {"density", "pressure", "Vx", "Vy"}  # PDEBench's, which are one state together


@dataclass(frozen=True)
class _Array:
    file: Path
    name: str
    sizes: dict[str, int]
    """The length of each axis, in the file's order."""

    def __str__(self) -> str:
        return f"{self.file}, {self.name}"

    def task(self, read: Reader, number: int, every: int, stride: int) -> np.ndarray:
        """One task's values, with the axes in the usual order and with one for channels."""
        steps = {"time": every, "x": stride, "y": stride}
        index = tuple(number if a == "task" else slice(0, None, steps.get(a)) for a in self.sizes)
        axes = [axis for axis in self.sizes if axis != "task"]
        values = read(self.name, index).transpose([axes.index(a) for a in ORDER if a in axes])
        place = f"{self}, task {number + 1}" if "task" in self.sizes else str(self)
        each = values[0].size
        check_values(
            values.reshape(-1, 1), lambda at, _: f"{place}, frame or pair {at // each * every + 1}"
        )
        if np.abs(values).max() > np.finfo(np.float32).max:
            raise IclopsError(f"{place}: a value is too large for float32; change the units")
        return values if "channel" in axes else values[..., None]


_Part = list[list[_Array]]
"""The arrays of each field that hold the same tasks."""


@dataclass(frozen=True)
class Recording:
    path: Path
    parts: list[_Part]
    every: int = 1
    """Only every so many frames or pairs are taken."""
    stride: int = 1
    """Only every so many points are taken along each axis of the grid."""

    @property
    def tasks(self) -> int:
        return sum(part[0][0].sizes.get("task", 1) for part in self.parts)

    @property
    def length(self) -> int:
        """The frames or pairs of each task."""
        return -(-self.parts[0][0][0].sizes["time"] // self.every)

    @property
    def grid(self) -> tuple[int, ...]:
        sizes = self.parts[0][0][0].sizes
        return tuple(-(-sizes[axis] // self.stride) for axis in "xy" if axis in sizes)

    @property
    def channels(self) -> list[int]:
        """The number of channels of each field: the frames alone, or the inputs and outputs."""
        return _channels(self.parts[0])

    def origins(self, numbers: Iterable[int]) -> set[tuple[Path, str, int]]:
        """The file, the array and the place in it of each of these tasks' values."""
        places = self._places()
        chosen = (places[number] for number in numbers)
        return {(a.file.resolve(), a.name, task) for part, task in chosen for f in part for a in f}

    def _places(self) -> list[tuple[_Part, int]]:
        return [(p, task) for p in self.parts for task in range(p[0][0].sizes.get("task", 1))]

    def read(
        self, numbers: Sequence[int], scratch: Path | None = None
    ) -> Iterator[list[np.ndarray]]:
        """Each of these tasks' fields, of shape (length, grid…, channels). The numbers ascend."""
        places = self._places()
        for file, chosen in groupby((places[n] for n in numbers), lambda at: at[0][0][0].file):
            with reading(file, scratch) as read:
                for part, task in chosen:
                    yield [
                        np.concatenate([a.task(read, task, self.every, self.stride) for a in f], -1)
                        for f in part
                    ]


def open_recording(
    path: Path, names: Names, axes: Sequence[str], every: int, stride: int
) -> Recording:
    """Only shapes are read. Without `names` or `axes`, they are told from the file."""
    named = named_axes(axes) if axes else ()
    parts = [part for file in _files(path) for part in _parts(file, names, named, path.is_dir())]
    first = parts[0][0][0]
    for part in parts:
        for array in (array for field in part for array in field):
            _check_alike(array, first, ("time", "x", "y"))
            _check_alike(array, part[0][0], ("task",))
        if _channels(part) != _channels(parts[0]):
            raise IclopsError(f"{part[0][0]} has other channels than {first}")
    found = Recording(path, parts, every, stride)
    log.info(
        "%s: %s of %s on a grid of %s, from %s with the axes %s",
        path,
        counted(found.tasks, "task"),
        counted(found.length, "pair" if found.channels[1:] else "frame"),
        " × ".join(map(str, found.grid)),
        listed(array.name for field in parts[0] for array in field),
        ", ".join(first.sizes),
    )
    return found


def _channels(part: _Part) -> list[int]:
    return [sum(array.sizes.get("channel", 1) for array in field) for field in part]


def _check_alike(array: _Array, other: _Array, axes: Axes) -> None:
    for axis in axes:
        if (ours := array.sizes.get(axis)) != (theirs := other.sizes.get(axis)):
            what = {"time": "frames or pairs", "task": "tasks"}.get(axis, f"points along {axis}")
            raise IclopsError(
                f"the arrays are ragged: {array} has {ours or 'no'} {what}, "
                f"and {other} has {theirs or 'none'}"
            )


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = [file for file in sorted(path.iterdir()) if not file.name.startswith(".")]
    files = [file for file in visible if file.suffix.lower() in ENDINGS and file.is_file()]
    if not files:
        raise IclopsError(f"{path} holds no file that ends in {', '.join(ENDINGS)}")
    if others := [file.name for file in visible if file not in files]:
        log.warning("%s: passed over %s", path, listed(others))
    return files


def _parts(file: Path, names: Names, axes: Axes, in_folder: bool) -> Iterator[_Part]:
    shapes = shapes_of(file)
    names, lengths = names or _likely_names(file, shapes), coordinate_lengths(shapes)
    matches = [[_matching(file, shapes, name) for name in field] for field in names]
    groups = {len(found) for field in matches for found in field}
    if len(groups) > 1:
        raise IclopsError(f"{file}: the names stand for unequal numbers of arrays")
    if not axes:
        widest = max(
            (found[0] for field in matches for found in field), key=lambda n: len(shapes[n])
        )
        # A group holds one task, a lone file all of them, and a folder's file one or several.
        has_tasks = False if "*" in names[0][0] else None if in_folder else True
        where, usual_order = f"{file}, {widest}", not is_matlab(file)
        axes = inferred_axes(where, shapes[widest], lengths, usual_order, has_tasks)
    for group in range(groups.pop()):
        yield [[_array(file, found[group], shapes, axes) for found in field] for field in matches]


def _array(file: Path, name: str, shapes: Shapes, axes: Axes) -> _Array:
    shape = shapes[name]
    if len(shape) == len(axes) - 1:  # an array of one channel needs no axis for it
        axes = tuple(axis for axis in axes if axis != "channel")
    if len(shape) != len(axes) or not prod(shape):
        raise IclopsError(
            f"{file}, {name}: its shape {shape} does not fit the axes {', '.join(axes)}"
        )
    return _Array(file, name, dict(zip(axes, shape, strict=True)))


def _matching(file: Path, shapes: Shapes, name: str) -> list[str]:
    wanted = name.removeprefix("/")
    found = [wanted] if wanted in shapes else sorted(n for n in shapes if fnmatchcase(n, wanted))
    if not found:
        raise IclopsError(f"{file} has no array '{name}'; {suggestion(name, _patterns(shapes))}")
    return found


def _patterns(shapes: Shapes) -> Shapes:
    """The names, with a star for the number of a group."""
    return {re.sub(r"^[^/]*\d/", "*/", name): shape for name, shape in shapes.items()}


def _likely_names(file: Path, shapes: Shapes) -> Names:
    patterns = _patterns(shapes)
    found = [name for name, shape in patterns.items() if shape and prod(shape) > max(shape)]
    lower = {name.lower().rpartition("/")[2]: name for name in found}
    if {"inputs", "outputs"} <= lower.keys():
        names = [[lower["inputs"]], [lower["outputs"]]]
    elif len(found) == 1 or (found and set(found) <= _FLUID_FIELDS):
        names = [sorted(found, key=str.lower)]
    elif "frames" in lower:
        names = [[lower["frames"]]]
    elif found:
        arrays = listed(f"{name} {patterns[name]}" for name in found)
        raise IclopsError(
            f"{file} holds {arrays}; say which are the frames, or the inputs and outputs"
        )
    else:
        raise IclopsError(
            f"{file} holds no array of two axes or more. Tasks of unequal shapes are ragged, and "
            "must be cut to one shape"
        )
    if others := [name for name in found if not any(name in field for field in names)]:
        log.warning("%s: passed over %s", file, listed(others))
    return names
