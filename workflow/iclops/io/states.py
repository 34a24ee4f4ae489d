"""One state in a file of its own, which is matched with the frames that it is to be like."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.labels import Axis
from iclops.core.notes import listed
from iclops.io.array_files import holds_arrays, opened
from iclops.io.axes import ORDER, SPACE, Axes, coordinate_role
from iclops.io.coordinates import Coordinates
from iclops.io.functions import Functions, functions_of_table
from iclops.io.recording_parts import Request
from iclops.io.sheet import Sheet, sheet_of
from iclops.io.stored_array import Arrays
from iclops.io.tables import read_sheet
from iclops.io.xarray_files import arrays_of


def read_start(path: Path, frames: Functions, names: list[str] | None, axes: Axes) -> np.ndarray:
    """One state like `frames.values[0]`. Where it has no labels, it is laid out as they were."""
    if not holds_arrays(path):
        return _of_table(read_sheet(path, None), frames, axes)
    with opened(path) as arrays:
        return _of_arrays(path, arrays, frames, names or ())


def labelled_start(value: Any, frames: Functions) -> np.ndarray:
    """The same from pandas' Series or DataFrame, or from xarray's DataArray or Dataset."""
    if hasattr(value, "iloc"):
        table = value.to_frame().T.reset_index(drop=True) if value.ndim == 1 else value
        return _of_table(sheet_of("start", table), frames, ())
    dataset = value if hasattr(value, "data_vars") else value.to_dataset(name="values")
    return _of_arrays("start", arrays_of("start", {"/": dataset}), frames, ())


def _of_table(sheet: Sheet, frames: Functions, axes: Axes) -> np.ndarray:
    shape = frames.values.shape[1:]
    is_column = len(shape) == 1 and len(sheet.columns) <= 2 < len(sheet)
    request = Request(axes=("x", "time") if is_column else axes * (len(sheet) > 2))
    start = functions_of_table(sheet, shape[-1], request).like(frames)
    state = _arranged(sheet.path, [(start.values, ["", ""])], frames)
    places = start.labels(1).space if len(shape) == 1 else [Axis("")]
    return _oriented(sheet.path, state, places, frames, has_names=bool(start.names))


def _of_arrays(path: object, arrays: Arrays, frames: Functions, names: Sequence[str]) -> np.ndarray:
    """From the arrays that have the frames' names, or else from the file's only one."""
    like = frames.stored()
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
    parts, places = [], list[Axis]()
    for name in chosen:
        (array := arrays[name]).sources()
        found = Coordinates(arrays).labels(name, array)
        dims = zip(array.dims or [""] * len(array.shape), found.roles, strict=True)
        roles = tuple(known.get(dim, role or "") if dim else "" for dim, role in dims)
        along = (found.along(role, roles) or found.by_role.get(role) for role in SPACE)
        places = places or [
            Axis("", each.read_coordinates()[0].ravel() if each else None) for each in along
        ]
        parts.append((array.read(), roles))
    return _oriented(path, _arranged(path, parts, frames), places, frames, has_names=False)


def _arranged(
    path: object, parts: Sequence[tuple[np.ndarray, Sequence[str]]], frames: Functions
) -> np.ndarray:
    """Arrays in the shape of one frame. Each comes with its axes' roles, or '' if not known."""
    like, shape = frames.stored(), frames.values.shape[1:]
    channels = []
    for (values, given), variable in zip(parts, like, strict=False):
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
        order = np.argsort([ORDER.index(role) for role in roles], stable=True)
        channels.append(
            long.transpose(order).reshape(prod(shape) // sum(v.channels for v in like), -1)
        )
    return np.concatenate(channels, axis=-1).reshape(shape).astype(np.float64)


def _oriented(
    path: object, state: np.ndarray, places: Sequence[Axis], frames: Functions, has_names: bool
) -> np.ndarray:
    """With its points in the order of the frames'. `places` are its own along x, y and z."""
    if frames.order is not None and places[0].values is None and not has_names:
        state = state[frames.order]
    for axis, ours in enumerate(places):
        theirs = frames.stored()[0].axis(SPACE[axis])
        if ours.values is not None and theirs.values is not None:
            if not np.isclose(abs(ours.step), abs(theirs.step), rtol=0.01, atol=0):
                raise IclopsError(
                    f"{path}: its points are {abs(ours.step):.3g} apart, and the frames' "
                    f"{abs(theirs.step):.3g}; interpolate it onto their grid"
                )
            state = np.flip(state, axis) if ours.step * theirs.step < 0 else state
    return np.flip(state[None], frames.mirrored)[0]
