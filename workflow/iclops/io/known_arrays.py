"""The arrays beside a recording's frames: its conditions, its mask, and its points' coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.axes import ORDER, SPACE, Axes
from iclops.io.missing import check_values
from iclops.io.recorded_array import RecordedArray
from iclops.io.stored_array import StoredArray

MISSING = "missing"
"""The mask of the points at which a value is NaN or a fill value."""
CONDITIONS = "parameters", "static", "forcing"
_MOST_CHANNELS = {"parameters": 32, "static": 9, "forcing": 9, "mask": 1, "coordinates": 3}


class KnownNames(NamedTuple):
    parameters: Sequence[str] = ()
    static: Sequence[str] = ()
    forcing: Sequence[str] = ()
    mask: str | None = None
    """An array's name, `not` and such a name, or `MISSING`."""
    coordinates: Sequence[str] = ()

    @property
    def arrays(self) -> list[tuple[str, str]]:
        """The key and the name of each."""
        masks = [] if self.mask in (None, MISSING) else [str(self.mask).removeprefix("not ")]
        named = self._asdict() | {"mask": masks}
        return [(key, name) for key, names in named.items() for name in names]


NOTHING_KNOWN = KnownNames()


@dataclass(frozen=True)
class KnownArray:
    key: str
    name: str
    axes: Axes
    """The role of each of its axes. One of length 1 has ''."""
    channels: int

    @property
    def labels(self) -> list[str]:
        name = self.name.rpartition("/")[2]
        return [name] if self.channels == 1 else [f"{name}{n + 1}" for n in range(self.channels)]

    def read(
        self, stored: StoredArray, task: int, frames: range, points: Sequence[slice], beyond: bool
    ) -> np.ndarray:
        """Of shape (frames, grid…, channels), with a length of 1 wherever it does not vary."""
        index = (slice(task, task + 1) if axis == "task" else slice(None) for axis in self.axes)
        values = stored.read(tuple(index)).astype(np.float64)
        roles = [axis for axis in self.axes if axis not in ("", "task")]
        values = values.reshape(
            [n for n, a in zip(values.shape, self.axes, strict=True) if a in roles]
        )
        values = values.transpose(np.argsort([ORDER.index(role) for role in roles]).astype(int))
        wanted = "time", *SPACE[: len(points)], "channel"
        values = values[tuple(slice(None) if role in roles else None for role in wanted)]
        if "time" in roles:
            # A step over several frames feels the forcing of them all.
            taken = range(len(values))[frames.start :: frames.step] if beyond else frames
            way = 1 if frames.step > 0 else -1
            values = np.array([values[at::way][: abs(frames.step)].mean(axis=0) for at in taken])
        own = (
            part if axis in roles else slice(None)
            for axis, part in zip(SPACE, points, strict=False)
        )
        return values[:, *own]

    def ends(self, stored: StoredArray) -> np.ndarray:
        """The least and the greatest value of each channel."""
        others = tuple(at for at, axis in enumerate(self.axes) if axis != "channel")
        values = np.ma.masked_invalid(stored.read())  # a masked point need be nowhere
        return np.reshape([values.min(others), values.max(others)], (2, -1))


def known_array(
    key: str,
    name: str,
    array: StoredArray,
    frames: RecordedArray,
    dims: Sequence[str],
    goes_on: bool,
) -> KnownArray:
    """Its axes are some of the frames', whose names are `dims`. Unnamed, they are in that order."""
    sizes = {axis: frames.size(axis) for axis in frames.axes if axis != "channel"}
    space = tuple(axis for axis in sizes if axis in SPACE)
    own: list[Axes] = [("time", *space), ("time",)] if key == "forcing" else [space]
    own = [()] if key == "parameters" else own
    tasks: list[Axes] = [("task",), ()] if sizes.get("task", 1) > 1 else [()]
    plain = [tuple(a for a in sizes if a in task + axes) for axes, task in product(own, tasks)]
    # A vector of another length than the tasks' is a mistake, and not several parameters.
    wide = [(*axes, "channel") for axes in plain if axes or not tasks[1:]]
    wide += [(*axes[:-1], "channel", axes[-1]) for axes in plain if key == "coordinates"]
    shape = tuple(size for size in array.shape if size != 1)

    def fits(axes: Axes) -> bool:
        return len(axes) == len(shape) and all(
            size <= _MOST_CHANNELS[key]
            if axis == "channel"
            else size == sizes[axis] or (axis == "time" and size > sizes[axis] and goes_on)
            for axis, size in zip(axes, shape, strict=True)
        )

    if all(array.dims or [""]) and all(dims or [""]):
        roles = dict(zip(dims, frames.axes, strict=True))
        long = (dim for dim, size in zip(array.dims, array.shape, strict=True) if size != 1)
        named = tuple(roles.get(dim, "channel") for dim in long)
        # By name, a field may also leave out the directions along which it does not vary.
        whole = {*named, *space} if key != "parameters" and {*named} & {*space} else {*named}
        is_allowed = whole in map(set, plain + wide) and len({*named}) == len(named) and fits(named)
        found = [named] if is_allowed else []
    else:
        found = list(filter(fits, plain)) or list(filter(fits, wide))
    if len(found) != 1:
        options = " or ".join(
            f"({', '.join(f'{axis}: {sizes[axis]}' for axis in axes)})" if axes else "one number"
            for axes in found or plain
        )
        problem = "could be" if found else "is not"
        raise IclopsError(
            f"{array.where}, under {key}: its shape {array.shape} {problem} {options}"
        )
    roles_of_long = iter(found[0])
    axes = tuple("" if size == 1 else next(roles_of_long) for size in array.shape)
    channels = prod(n for n, axis in zip(array.shape, axes, strict=True) if axis == "channel")
    return KnownArray(key, name, axes, channels)


def known_of(
    place: str, masked: str | None, read: dict[KnownArray, np.ndarray], values: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """One task's `mask`, `conditions` and `coordinates`, each with a first axis for the frames."""
    found, grid = {}, values[0].shape[1:-1]
    if masked:
        given = [array for each, array in read.items() if each.key == "mask"]
        found["mask"] = _mask(place, masked, given, values)[None]
    for name, keys in (("conditions", CONDITIONS), ("coordinates", ("coordinates",))):
        if named := [(each.name, array) for each, array in read.items() if each.key in keys]:
            found[name] = side_by_side(place, named, grid, found["mask"][0] if masked else None)
    return found


def _mask(place: str, given: str, read: list[np.ndarray], values: list[np.ndarray]) -> np.ndarray:
    """True at the points to leave out. `read` has the mask's array, unless it is `MISSING`."""
    if given == MISSING:
        mask = np.any([np.isnan(each).any(axis=(0, -1)) for each in values], axis=0)
    else:
        flags = np.broadcast_to(np.nan_to_num(read[0][0, ..., 0]), values[0].shape[1:-1])
        if (flags % 1).any():
            raise IclopsError(f"{place}: the mask `{given}` has fractions; make it true or false")
        mask = (flags != 0) ^ given.startswith("not ")
        check_not_inverted(f"{place}: the mask `{given}`", mask, values)
    if mask.all():
        raise IclopsError(f"{place}: the mask `{given}` leaves out every point")
    return mask


def check_not_inverted(where: str, mask: np.ndarray, values: Sequence[np.ndarray]) -> None:
    """Each of the `values` has the shape (count, grid…), with any channels last."""
    varies = [
        any((np.diff(a[:, part], axis=0) ** 2 > 0).any() for a in values) for part in (mask, ~mask)
    ]
    if varies == [True, False]:
        raise IclopsError(
            f"{where} leaves out the only points at which the values change. A mask is true at the "
            "points to leave out; in a config, `not` before its name turns it round"
        )


def covered(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """(count, grid…, channels) with each function's mean in place of whatever the mask hides."""
    if mask is None or values.shape[1:-1] != mask.shape:
        return values
    mean = values[:, ~mask].mean(axis=1, dtype=np.float64)
    mean = np.where(np.isfinite(mean), mean, 0).reshape(len(values), *[1] * mask.ndim, -1)
    return np.where(mask[..., None], mean, values).astype(np.result_type(values, np.float32))


def side_by_side(
    where: str, read: list[tuple[str, np.ndarray]], grid: tuple[int, ...], mask: np.ndarray | None
) -> np.ndarray:
    """Named arrays (frames or 1, grid…, channels) as one, whose values are finite."""
    length = min((len(values) for _, values in read if len(values) > 1), default=1)
    parts = []
    for name, values in read:
        parts.append(
            np.broadcast_to(covered(values, mask)[:length], (length, *grid, values.shape[-1]))
        )
        check_values(parts[-1].reshape(-1, 1), lambda *_, name=name: f"{where}, {name}")
    return np.concatenate(parts, axis=-1)
