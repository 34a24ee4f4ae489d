"""What a file says of one array's axes: their roles, and the times and places along them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from math import prod
from pathlib import PurePosixPath

import numpy as np

from iclops.io.axes import SPACE, Axes, axis_role, coordinate_role
from iclops.io.stored_array import Arrays, StoredArray

_SIZES = re.compile("position|lev|depth|height", re.I)  # a direction only as a dimension's name


@dataclass(frozen=True)
class AxisLabels:
    roles: tuple[str | None, ...]
    """For each axis: the role that its name gives it, if any."""
    of_axes: tuple[StoredArray | None, ...]
    """For each axis: the coordinates that the file ties to it, if any."""
    by_role: dict[str, StoredArray]
    """The coordinates that are known by their names alone."""

    @property
    def lengths(self) -> dict[str, int]:
        return {role: max(each.shape) for role, each in self.by_role.items() if _is_vector(each)}

    def along(self, axis: str, axes: Axes) -> StoredArray | None:
        """The coordinates along the axis of this role, once the roles of all `axes` are settled."""
        return (self.of_axes[axes.index(axis)] or self.by_role.get(axis)) if axis in axes else None


class Coordinates:
    """A file's arrays that may hold coordinates. Of several with one name, the nearest counts."""

    def __init__(self, arrays: Arrays) -> None:
        self._below: dict[PurePosixPath, Arrays] = defaultdict(dict)
        for name in sorted(arrays, key=lambda name: name.count("/")):
            if is_times(name, arrays[name]) or _is_vector(arrays[name]):
                for group in (path := PurePosixPath(name)).parents:
                    self._below[group].setdefault(path.name, arrays[name])

    def labels(self, name: str, array: StoredArray) -> AxisLabels:
        near: Arrays = {}
        for group in reversed(PurePosixPath(name).parents):
            near |= self._below[group]
        dims = array.dims or ("",) * len(array.shape)
        tied = [_tied_to(dim, near) if dim else (None, None) for dim in dims]
        # A direction in which there is one point, such as a single level, is none of the grid's.
        roles = [
            "channel" if role in SPACE and size == 1 else role
            for (role, _), size in zip(tied, array.shape, strict=True)
        ]
        loose = {role: each for role, each in _loose(near, array).items() if role not in roles}
        # The directions that the array extends in become the grid's axes, from x on.
        directions = [role for role in SPACE if role in (*roles, *loose)]
        grid = dict(zip(directions, SPACE, strict=False))
        return AxisLabels(
            tuple(grid.get(role or "", role) for role in roles),
            tuple(coordinates for _, coordinates in tied),
            {grid.get(role, role): each for role, each in loose.items()},
        )


def _loose(near: Arrays, array: StoredArray) -> dict[str, StoredArray]:
    """The coordinates that no dimension is tied to, by role, without the tasks' parameters."""
    found: dict[str, StoredArray] = {}
    for key in sorted(near, key=lambda key: (key == "T", len(key), key.swapcase())):
        role, each = coordinate_role(key), near[key]
        is_temperature = key == "T" and "X" not in near and not _rises_with(each, array)
        is_interval = "span" in key and prod(each.shape) == 2
        if role and not (any(each.dims) or is_temperature or is_interval or _SIZES.match(key)):
            found.setdefault(role, each)
    lengths = Counter(max(each.shape) for role, each in found.items() if role in SPACE)
    if not lengths <= Counter(array.shape):  # the array is a slice of the grid
        found.pop("z", None)
    return found


def _rises_with(vector: StoredArray, array: StoredArray) -> bool:
    """Whether it rises along an axis other than the first of several, which counts the tasks."""
    length, shape = max(vector.shape), array.shape
    fits = length in shape and not (len(shape) > 2 and length == shape[0])
    return fits and bool((np.diff(vector.read_coordinates()[0].ravel()) >= 0).all())


def _tied_to(dim: str, near: Arrays) -> tuple[str | None, StoredArray | None]:
    """The role of a named axis, and its coordinates. `time(step)` says more than `step` does."""
    along = {key: each for key, each in near.items() if key == dim or each.dims[-1:] == (dim,)}
    own_role = axis_role(dim)
    for key, each in sorted(along.items(), key=lambda item: item[0] != dim):
        role = coordinate_role(key) or _stated_role(each)
        if role and own_role in (None, role):
            return role, each
    return own_role, along.get(dim)


def _stated_role(coordinates: StoredArray) -> str | None:
    """By the CF conventions."""
    if " since " in str(coordinates.attributes.get("units")):
        return "time"
    return {"T": "time", "X": "x", "Y": "y", "Z": "z"}.get(str(coordinates.attributes.get("axis")))


def is_times(name: str, array: StoredArray) -> bool:
    """Whether this is a table of times, with a row for each task. A capital T is a temperature."""
    key = name.rpartition("/")[2]
    return len(array.shape) == 2 and key != "T" and coordinate_role(key) == "time"


def _is_vector(array: StoredArray) -> bool:
    return prod(array.shape) == max(array.shape, default=0) > 1
