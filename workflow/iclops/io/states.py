"""One state in a file of its own, which is matched with the frames that it is to be like."""

from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.labels import Axis
from iclops.core.notes import listed
from iclops.io.array_files import Arrays
from iclops.io.axes import ORDER, SPACE, coordinate_role
from iclops.io.coordinates import Coordinates
from iclops.io.variables import Variable

Part = tuple[np.ndarray, Sequence[str | None], Mapping[str, Axis]]
"""An array, the roles of its axes where the file gives them, and its coordinates by role."""


def stored_state(
    path: Path, arrays: Arrays, like: Sequence[Variable], names: list[str] | None
) -> list[Part]:
    """The arrays that have the frames' names, or else the file's only one."""
    held = [
        name
        for name, array in arrays.items()
        if prod(array.shape) > 1
        and not (array.is_coordinate or coordinate_role(name.rpartition("/")[2]))
    ]
    wanted = names or [each.name for each in like]
    chosen = wanted if set(wanted) <= arrays.keys() else held
    if chosen is held and len(held) != 1:
        raise IclopsError(
            f"{path} holds {listed(held) or 'no array'}; save the start alone, or with the names "
            "that the frames have"
        )
    known = {a.heading or a.name: role for a, role in zip(like[0].axes, like[0].roles, strict=True)}
    parts: list[Part] = []
    for name in chosen:
        (array := arrays[name]).sources()
        found = Coordinates(arrays).labels(name, array)
        dims = zip(array.dims or [""] * len(array.shape), found.roles, strict=True)
        roles = tuple(known.get(dim, role or "") if dim else "" for dim, role in dims)
        along = {role: found.along(role, roles) or found.by_role.get(role) for role in SPACE}
        places = {
            role: Axis(role, each.read().ravel() if each else None) for role, each in along.items()
        }
        parts.append((array.read(), roles, places))
    return parts


def arranged(
    path: Path, parts: list[Part], like: Sequence[Variable], shape: tuple[int, ...]
) -> np.ndarray:
    """The state in the frames' `shape`, running the way that their file's coordinates do."""
    channels = []
    for (values, given, _), variable in zip(parts, like, strict=False):
        sizes = list(zip(variable.roles, variable.shape, strict=True))
        sizes += [("channel", len(like))] * (len(parts) < len(like))
        sizes = [(role, n) for role, n in sizes if role != "time" and n > 1]
        roles = [role for role, n in zip(given, values.shape, strict=True) if n > 1]
        long, expected = values.squeeze(), tuple(n for _, n in sizes)
        roles = roles if all(roles) else [role for role, _ in sizes]
        if len(roles) != long.ndim or sorted(zip(roles, long.shape, strict=True)) != sorted(sizes):
            if long.ndim > len(sizes) and not (long.size % prod(expected)):
                raise IclopsError(
                    f"{path} holds {long.size // prod(expected)} frames, and a start is one; save "
                    "that one alone"
                )
            raise IclopsError(
                f"{path} has the shape {long.shape}, and each of the frames {expected}; save one "
                "state on their grid, with its axes in their order"
            )
        order = np.argsort([ORDER.index(str(role)) for role in roles], stable=True)
        channels.append(
            long.transpose(order).reshape(prod(shape) // sum(v.channels for v in like), -1)
        )
    state = np.concatenate(channels, axis=-1).reshape(shape).astype(np.float64)
    for axis, role in enumerate(SPACE):
        ours, theirs = parts[0][2].get(role, Axis(role)), like[0].axis(role)
        if ours.values is not None and theirs.values is not None:
            if not np.isclose(abs(ours.step), abs(theirs.step), rtol=0.01, atol=0):
                raise IclopsError(
                    f"{path}: its points are {abs(ours.step):.3g} apart, and the frames' "
                    f"{abs(theirs.step):.3g}; interpolate it onto their grid"
                )
            state = np.flip(state, axis) if ours.step * theirs.step < 0 else state
    return state
