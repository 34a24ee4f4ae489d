"""Find a file's fields, the roles of their axes, and whether their coordinates are even.

A **field** is the frames of a trajectory, or else the inputs or the outputs of pairs. Its channels
may be in several arrays. A name such as `*/data` stands for an array in each group of an HDF5 file.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path
from typing import NamedTuple

from iclops.core.errors import IclopsError
from iclops.core.grids import direction_of, frames_in_order
from iclops.core.hints import suggestion
from iclops.core.notes import listed, log
from iclops.io.array_files import is_matlab
from iclops.io.axes import SPACE, Axes, inferred_axes
from iclops.io.coordinates import AxisLabels, Coordinates, is_times
from iclops.io.hdf5 import WELL_FIELDS
from iclops.io.known_arrays import CONDITIONS, NOTHING_KNOWN, KnownArray, KnownNames, known_array
from iclops.io.recorded_array import RecordedArray
from iclops.io.stored_array import Arrays, StoredArray

Names = Sequence[Sequence[str]]
"""For each field, the names of its arrays."""

_FLUID_FIELDS = {"density", "pressure", "Vx", "Vy"}  # PDEBench's, which are one state together


@dataclass(frozen=True)
class Part:
    """The arrays that hold the same tasks: those of one file, or of one of its groups."""

    fields: list[list[RecordedArray]]
    beside: list[KnownArray]
    """The arrays of what is known besides the fields."""

    @property
    def first(self) -> RecordedArray:
        return self.fields[0][0]

    @property
    def arrays(self) -> list[RecordedArray]:
        return [array for field in self.fields for array in field]

    @property
    def channels(self) -> list[int]:
        return [sum(array.size("channel") for array in field) for field in self.fields]

    @property
    def conditions(self) -> list[str]:
        return [name for each in self.beside if each.key in CONDITIONS for name in each.labels]


class Request(NamedTuple):
    """What the user has said of a file. Empty names and axes are told from the file."""

    names: Names = ()
    axes: Axes = ()
    take: slice = slice(None)
    has_tasks: bool | None = False
    """False if one task is expected, and None if it may be one or several."""
    in_time: bool = True
    """Whether a lone field is frames, and not the inputs or the outputs of pairs."""
    takes_all: bool = False
    """Whether several arrays with the same named axes are the channels of one field."""
    known: KnownNames = NOTHING_KNOWN
    task: int | None = None
    """For one task's functions: which of the file's tasks, counting from 0."""
    goes_on: bool = False
    """Whether a forcing may go on after the last frame, for a forecast."""
    usual: Sequence[str] = ()
    """The arrays to take as the channels if no `names` are given, and the file has them all."""


def parts_of(file: Path, everything: Arrays, request: Request) -> Iterator[Part]:
    beside = [(key, _matching(file, everything, name)) for key, name in request.known.arrays]
    taken = {name for _, found in beside for name in found}
    arrays = {name: array for name, array in everything.items() if name not in taken}
    names: Names = [request.usual] if request.usual and set(request.usual) <= arrays.keys() else []
    names = request.names or names or _likely_names(file, arrays, request.takes_all)
    coordinates = Coordinates(arrays)
    matches = [[_matching(file, arrays, name) for name in field] for field in names]
    groups = {len(found) for field in matches for found in field}
    if len(groups | {len(found) for _, found in beside if found[1:]}) > 1:
        raise IclopsError(f"{file}: the names stand for unequal numbers of arrays")
    noun = "frame" if request.in_time and len(names) == 1 else "pair"
    widest = max((found[0] for f in matches for found in f), key=lambda n: len(arrays[n].shape))
    has_tasks = False if "*" in names[0][0] else request.has_tasks  # a group holds one task

    def inferred(name: str) -> Axes:
        array, labels = arrays[name], coordinates.labels(name, arrays[name])
        roles = labels.roles
        if noun == "pair" and has_tasks is False and "time" not in roles:
            roles = tuple("time" if role == "task" else role for role in roles)
        if noun == "frame" and "time" in labels.lengths:  # uneven times are the graver fault
            _frames(labels.by_role["time"], labels.lengths["time"], request.take)
        usual, has_channels = not is_matlab(file), all(len(field) == 1 for field in names)
        return inferred_axes(
            array.where, array.shape, roles, labels.lengths, usual, has_tasks, has_channels
        )

    def recorded(name: str) -> RecordedArray:
        # Arrays that name their axes may each have another order.
        axes = inferred(name) if any(arrays[name].dims) and not request.axes else shared
        labels = coordinates.labels(name, arrays[name])
        return _recorded(file, name, arrays[name], axes, labels, request.take, noun)

    shared = request.axes or inferred(widest)
    for group in range(groups.pop()):
        fields = [[recorded(found[group]) for found in field] for field in matches]
        first, own = fields[0][0], [(key, found[group % len(found)]) for key, found in beside]
        dims, goes_on = arrays[first.name].dims, request.goes_on
        known = [known_array(key, n, everything[n], first, dims, goes_on) for key, n in own]
        yield Part(fields, known)


def _recorded(
    file: Path,
    name: str,
    array: StoredArray,
    axes: Axes,
    labels: AxisLabels,
    take: slice,
    noun: str,
) -> RecordedArray:
    shape = array.shape
    if len(shape) == len(axes) - 1:  # an array of one channel needs no axis for it
        axes = tuple(axis for axis in axes if axis != "channel")
    if len(shape) != len(axes) or not prod(shape):
        raise IclopsError(
            f"{array.where}: its shape {shape} does not fit the axes {', '.join(axes)}"
        )
    length, times = shape[axes.index("time")], labels.along("time", axes)
    frames = _frames(times, length, take) if times and noun == "frame" else range(length)[take]
    directions = []
    for axis in (axis for axis in SPACE if axis in axes):
        places = labels.along(axis, axes)
        fits = places is not None and prod(places.shape) == shape[axes.index(axis)]
        directions.append(
            direction_of(places.read_coordinates()[0].ravel(), places.where)
            if places and fits
            else 0
        )
    chunks = array.chunks or (1,) * len(shape)
    told = None not in labels.roles, tuple(labels.lengths)
    return RecordedArray(file, name, axes, shape, chunks, frames, tuple(directions), noun, *told)


def _frames(times: StoredArray, length: int, take: slice) -> range:
    """There may be a row of times for each task, and PDEBench's have one entry too many."""
    if prod(times.shape) in (length, length + 1):
        rows = times.read_coordinates()[0].reshape(1, -1)[:, :length]
    elif length in times.shape:
        rows = times.read_coordinates()[0]
        rows = rows if times.shape[-1] == length else rows.T
    else:
        return range(length)[take]
    orders = {frames_in_order(row, times.where, take) for row in rows}
    if len(orders) > 1:
        raise IclopsError(f"{times.where}: the times of some tasks rise, and those of others fall")
    return orders.pop()


def _matching(file: Path, arrays: Arrays, name: str) -> list[str]:
    wanted = name.removeprefix("/")
    found = [wanted] if wanted in arrays else sorted(n for n in arrays if fnmatchcase(n, wanted))
    if not found:
        raise IclopsError(f"{file} has no array '{name}'; {suggestion(name, _patterns(arrays))}")
    return found


def _patterns(arrays: Arrays) -> Arrays:
    """The names, with a star for the number of a group."""
    return {re.sub(r"^[^/]*\d/", "*/", name): array for name, array in arrays.items()}


def _likely_names(file: Path, arrays: Arrays, takes_all: bool) -> Names:
    data = {n: a for n, a in _patterns(arrays).items() if not (a.is_coordinate or is_times(n, a))}
    found = {name: a for name, a in data.items() if prod(a.shape) > max(a.shape, default=1)}
    found = found or {name: a for name, a in data.items() if a.dims[1:] and all(a.dims)}  # a frame
    lower = {name.lower().rpartition("/")[2]: name for name in found}
    most = max((len(array.shape) for array in found.values()), default=0)
    widest = [name for name, array in found.items() if len(array.shape) == most]
    layouts = {frozenset(zip(found[name].dims, found[name].shape, strict=False)) for name in widest}
    if well := [name for name in found if name.startswith(WELL_FIELDS) and found[name].dims]:
        names = [well]
    elif {"inputs", "outputs"} <= lower.keys():
        names = [[lower["inputs"]], [lower["outputs"]]]
    elif found and set(found) <= _FLUID_FIELDS:
        names = [sorted(found, key=str.lower)]
    elif "frames" in lower:
        names = [[lower["frames"]]]
    elif len(found) == 1 or (len(widest) == 1 and most == 3):
        names = [widest]  # beside it, an array of two axes holds starts or parameters
    elif takes_all and len(layouts) == 1 and all(all(found[n].dims or [""]) for n in widest):
        names = [widest]
    elif found:
        held = listed(f"{name} {array.shape}" for name, array in found.items())
        raise IclopsError(
            f"{file} holds {held}; say which are the frames, or the inputs and outputs"
        )
    else:
        raise IclopsError(
            f"{file} holds no array of two axes or more. Tasks of unequal shapes are ragged, and "
            "must be cut to one shape"
        )
    if others := [name for name in found if not any(name in field for field in names)]:
        log.warning("%s: passed over %s", file, listed(others))
    return names
