"""Functions on a grid, for `solve` and `rollout`: from a file, a DataFrame or a DataArray."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import mirrored_axes
from iclops.core.notes import listed
from iclops.io.array_files import Arrays, holds_arrays, is_matlab, opened
from iclops.io.axes import Axes
from iclops.io.columns import Table, lined_up
from iclops.io.coordinates import Coordinates
from iclops.io.function_tables import function_table
from iclops.io.labelled import arrays_of
from iclops.io.recording_parts import Request
from iclops.io.recordings import recording_of, say_what_was_read
from iclops.io.sheet import Sheet, sheet_of
from iclops.io.tables import read_sheet

ALL = slice(None)


@dataclass(frozen=True)
class Functions:
    where: str
    values: np.ndarray
    """Of shape (count, points…), with the points in the grid's order and any channels last."""
    directions: tuple[int, ...] = ()
    """For each axis of the grid: 1 if its coordinates rise, −1 if they fall, 0 if it has none."""
    names: list[str] | None = None
    """The names of a table's columns, in the table's own order."""
    order: np.ndarray | None = None
    """The table's column for each point."""
    ids: np.ndarray | None = None
    """The numbers of the functions, if a table has an index."""
    has_y_first: bool | None = None
    """Whether the grid's axes were given as y, x. It is None if nothing says which is which."""
    mirrored: tuple[int, ...] = ()
    """The axes of `values` that run the other way than they were given."""

    def along(self, directions: tuple[int, ...]) -> Self:
        """The same functions, on a grid whose coordinates run in these directions."""
        axes = tuple(1 + axis for axis in mirrored_axes(self.directions, directions))
        return replace(self, values=np.flip(self.values, axes), mirrored=axes)

    def with_y_first(self) -> Self:
        """The same values, taken as having been given with y before x."""
        values, directions = self.values.swapaxes(1, 2), self.directions[::-1]
        return replace(self, values=values, directions=directions, has_y_first=True)

    def like(self, other: "Functions") -> Self:
        """The same functions, with their columns matched by name with those of another table."""
        if not (self.names and other.names) or self.order is None or other.order is None:
            return self
        given = self.values[:, np.argsort(self.order)]
        wanted = [other.names[column] for column in other.order]
        ours, theirs = ({name.casefold() for name in names} for names in (self.names, wanted))
        if ours.isdisjoint(theirs) or len(self.names) != len(wanted):
            return self
        if ours != theirs:
            raise IclopsError(
                f"the columns differ: only {self.where} has {listed(sorted(ours - theirs))}, and "
                f"only {other.where} has {listed(sorted(theirs - ours))}"
            )
        table = Table(
            self.where, self.names, len(given), len(wanted), lambda chosen: given[:, chosen]
        )
        rows = lined_up(table, wanted, len(wanted))
        order = np.array(rows.places)
        return replace(self, values=rows.values, order=order, directions=other.directions)

    def as_given(self, values: np.ndarray) -> np.ndarray:
        """Other functions on the same grid, with their points as the user gave these."""
        values = np.flip(values, self.mirrored)
        values = values if self.order is None else values[:, np.argsort(self.order)]
        return np.ascontiguousarray(values.swapaxes(1, 2) if self.has_y_first else values)


def read_frames(
    path: Path, points: int, names: list[str] | None, axes: Axes, take: slice
) -> Functions:
    """`points` is the expected size of a frame, which helps to tell a table's margins."""
    return _read(path, points, Request([names] if names else [], axes, take, has_tasks=False))


def read_functions(path: Path, points: int) -> Functions:
    return _read(path, points, Request([], (), ALL, has_tasks=False, in_time=False))


def labelled_functions(name: str, value: Any, points: int, in_time: bool) -> Functions:
    """The functions of a pandas DataFrame or an xarray DataArray."""
    request = Request([], (), ALL, has_tasks=False, in_time=in_time)
    if hasattr(value, "columns"):
        return _of_table(sheet_of(name, value), points, request)
    arrays = arrays_of(name, {"/": value.to_dataset(name="values")})
    file, request = Path(name), replace(request, names=[["values"]])
    if _is_bare(arrays, "values"):
        return Functions(name, arrays["values"].read())
    return _one_task(file, arrays, request)


def _read(path: Path, points: int, request: Request) -> Functions:
    if not holds_arrays(path):
        if request.names or (request.axes and set(request.axes) != {"time", "x"}):
            raise IclopsError(f"{path} is a table, which has no named arrays and just two axes")
        return _of_table(read_sheet(path, None), points, request)
    with opened(path) as arrays:
        # MATLAB's trajectories have time last as often as first, so theirs must be told.
        is_told = request.names or request.axes or (is_matlab(path) and request.in_time)
        held = [name for name, array in arrays.items() if np.prod(array.shape) > 1]
        if len(held) == 1 and not is_told and _is_bare(arrays, held[0]):
            arrays[held[0]].sources()
            return Functions(str(path), arrays[held[0]].read()[request.take])
        return _one_task(path, arrays, request)


def _is_bare(arrays: Arrays, name: str) -> bool:
    """Whether nothing says what an array's axes are, so that it is taken as it is."""
    labels = Coordinates(arrays).labels(name, arrays[name])
    return not (any(labels.roles) or labels.by_role)


def _one_task(path: Path, arrays: Arrays, request: Request) -> Functions:
    recording = recording_of(path, [path], request, lambda _: nullcontext(arrays))
    say_what_was_read(recording)
    first = recording.first
    if recording.tasks > 1 or recording.channels[1:]:
        raise IclopsError(
            f"{path} holds {'pairs' if recording.channels[1:] else f'{recording.tasks} tasks'}, "
            "and one task's functions are needed; save those alone, or name their axes"
        )
    if not recording.length:
        raise IclopsError(f"{path}: --take picks none of its {first.size('time')} frames")
    ((values,),) = recording.read([0])
    is_told = "x" in first.told_by_length and len(set(first.grid)) > 1
    has_y_first = first.has_y_first if request.axes or first.has_named_axes or is_told else None
    values = values if values.shape[-1] > 1 else values[..., 0]
    return Functions(str(path), values, first.directions, has_y_first=has_y_first)


def _of_table(sheet: Sheet, points: int, request: Request) -> Functions:
    is_transposed = request.axes[0] == "x" if request.axes else None
    table = function_table(sheet, points, request.in_time, is_transposed)
    order, direction = table.in_space()
    values = table.in_time(request.take) if request.in_time else table.values
    return Functions(table.where, values[:, order], (direction,), table.names, order, table.ids)
