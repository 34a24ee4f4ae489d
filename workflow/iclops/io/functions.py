"""Functions on a grid, for `solve` and `rollout`: from a file, a DataFrame or xarray."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import mirrored_axes
from iclops.core.labels import Labels
from iclops.core.notes import counted
from iclops.io.array_files import holds_arrays, is_matlab, opened
from iclops.io.axes import Axes
from iclops.io.columns import by_name, check_same_names, folded
from iclops.io.coordinates import Coordinates
from iclops.io.function_tables import function_table
from iclops.io.recording_parts import Request
from iclops.io.recordings import recording_of, say_what_was_read
from iclops.io.sheet import Sheet, sheet_of
from iclops.io.stored_array import Arrays
from iclops.io.tables import read_sheet
from iclops.io.variables import Variable, axis_at, labels_of, recorded_variable
from iclops.io.xarray_files import arrays_of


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
    variables: tuple[Variable, ...] = ()
    """The arrays that the frames came from, if anything is known of them."""
    known: dict[str, np.ndarray] = field(default_factory=dict)
    """The file's conditions, `mask` and `coordinates`, as a caller would give them beside these."""

    def stored(self, axes: int = 2) -> list[Variable]:
        """The `variables`, or a plain one, for a grid that has this many axes."""
        plain = Variable.bare("", self.values.shape, {})
        found = self.variables or [plain.turned(max(2, axes)) if self.has_y_first else plain]
        return [each.on_axes(axes) for each in found]

    def labels(self, axes: int) -> Labels:
        """Those of `values` as they are now, whose grid has this many axes."""
        labels = labels_of(self.stored(axes), axes)
        space = (
            axis_at(each, slice(None, None, -1)) if axis in self.mirrored else each
            for axis, each in enumerate(labels.space, 1)
        )
        return labels._replace(space=tuple(space))

    def along(self, directions: tuple[int, ...]) -> Self:
        """The same functions, on a grid whose coordinates run in these directions."""
        axes = tuple(1 + axis for axis in mirrored_axes(self.directions, directions))
        return replace(self, values=np.flip(self.values, axes), mirrored=axes)

    def with_y_first(self, axes: int = 2) -> Self:
        """The same values, taken as having been given with the grid's axes in reverse."""
        return replace(
            self,
            values=self.values.swapaxes(1, axes),
            directions=self.directions[::-1] or (0,) * axes,
            has_y_first=True,
            mirrored=tuple(1 + axes - axis for axis in self.mirrored),
            variables=tuple(each.turned(axes) for each in self.variables),
        )

    def like(self, other: "Functions") -> Self:
        """The same functions, with their columns matched by name with those of another table."""
        if not (self.names and other.names) or self.order is None or other.order is None:
            return self
        wanted = [other.names[column] for column in other.order]
        if len(self.names) != len(wanted) or {*map(folded, wanted)}.isdisjoint(
            map(folded, self.names)
        ):
            return self
        check_same_names(self.where, self.names, other.where, wanted)
        order = np.array(by_name(self.where, self.names, wanted, alike=False) or range(len(wanted)))
        found = replace(self, values=self.values[:, np.argsort(self.order)[order]], order=order)
        return replace(found, directions=other.directions, variables=other.variables)

    def as_given(self, values: np.ndarray) -> np.ndarray:
        """Other functions on the same grid, with their points as the user gave these."""
        values = np.flip(values, self.mirrored)
        values = values if self.order is None else values[:, np.argsort(self.order)]
        last = max(2, len(self.directions))
        return np.ascontiguousarray(values.swapaxes(1, last) if self.has_y_first else values)

    def from_given(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `as_given`."""
        if self.has_y_first:
            values = values.swapaxes(1, max(2, len(self.directions)))
        return np.flip(values if self.order is None else values[:, self.order], self.mirrored)


def read_frames(
    path: Path, points: int | None, names: list[str] | None, axes: Axes, take: slice, **more: Any
) -> Functions:
    """`points` is the expected size of a frame, which helps to tell a table's margins.

    Without it there is no model to fit, so all the arrays that have the same axes are channels.
    `more` has further fields of the `Request`.
    """
    request = Request([names] if names else [], axes, take, takes_all=points is None, **more)
    return _read(path, points, request._replace(has_tasks=request.task is not None, goes_on=True))


def read_functions(path: Path, points: int) -> Functions:
    return _read(path, points, Request(in_time=False))


def labelled_functions(
    name: str, value: Any, points: int | None, in_time: bool, **more: Any
) -> Functions:
    """Those of a pandas DataFrame, or of xarray's DataArray, or its Dataset of channels."""
    request = Request(in_time=in_time, takes_all=points is None, **more)
    if hasattr(value, "data_vars"):
        arrays = arrays_of(name, {"/": value})
        return _of_arrays(Path(name), arrays, request._replace(takes_all=True))
    if hasattr(value, "columns"):
        return functions_of_table(sheet_of(name, value), points, request)
    arrays = arrays_of(name, {"/": value.to_dataset(name="values")})
    request = request._replace(names=[["values"]])
    if not _is_bare(arrays, "values"):
        found = _one_task(Path(name), arrays, request)
    elif request.takes_all and arrays["values"].indexes:  # its coordinates still count
        found = _one_task(Path(name), arrays, request._replace(axes=_by_position(value.shape)))
    else:
        found = _as_it_is(name, arrays, "values", request)
    named = (each._replace(name=str(value.name or "")) for each in found.variables)
    return replace(found, variables=tuple(named))


def _read(path: Path, points: int | None, request: Request) -> Functions:
    if not holds_arrays(path):
        if request.names or (request.axes and set(request.axes) != {"time", "x"}):
            raise IclopsError(f"{path} is a table, which has no named arrays and just two axes")
        if request.task is not None or request.known.arrays:
            raise IclopsError(f"{path} is a table, which holds one task's frames and nothing else")
        return functions_of_table(read_sheet(path, None), points, request)
    with opened(path) as arrays:
        return _of_arrays(path, arrays, request)


def _of_arrays(path: Path, arrays: Arrays, request: Request) -> Functions:
    # MATLAB's trajectories have time last as often as first, so theirs must be told.
    is_told = bool(request.names or request.axes or request.known.arrays)
    is_told = is_told or (is_matlab(path) and request.in_time)
    held = [name for name, array in arrays.items() if np.prod(array.shape) > 1]
    if len(held) == 1 and not is_told and _is_bare(arrays, held[0]):
        return _as_it_is(str(path), arrays, held[0], request)
    return _one_task(path, arrays, request)


def _as_it_is(where: str, arrays: Arrays, name: str, request: Request) -> Functions:
    (array := arrays[name]).sources()
    if request.task is None:
        values, dims = array.read(), array.dims
    else:
        task = _among(where, request.task, array.shape[0])
        rest = [slice(None)] * (len(array.shape) - 1)
        values, dims = array.read((slice(task, task + 1), *rest))[0], array.dims[1:]
    variable = Variable.bare(name, values.shape, array.attributes, dims)
    return Functions(where, values[request.take], variables=(variable,))


def _among(where: object, task: int, count: int) -> int:
    if not -count <= task < count:
        raise IclopsError(f"{where} holds {counted(count, 'task')}; --task is 0 to {count - 1}")
    return task % count


def _by_position(shape: tuple[int, ...]) -> Axes:
    """A DataArray has time first if its names say nothing."""
    if len(shape) == 3 and shape[2] <= 3:
        return "time", "x", "channel"
    return ("time", "x", "y", "channel")[: max(2, len(shape))]


def _is_bare(arrays: Arrays, name: str) -> bool:
    """Whether nothing says what an array's axes are, so that it is taken as it is."""
    labels = Coordinates(arrays).labels(name, arrays[name])
    return not (any(labels.roles) or labels.by_role)


def _one_task(path: Path, arrays: Arrays, request: Request) -> Functions:
    recording = recording_of(path, [path], request, lambda _: nullcontext(arrays))
    say_what_was_read(recording)
    first = recording.first
    if recording.channels[1:] or (recording.tasks > 1 and request.task is None):
        advice = "pick one with --task" if request.in_time else "save those alone"
        raise IclopsError(
            f"{path} holds {'pairs' if recording.channels[1:] else f'{recording.tasks} tasks'}, "
            f"and one task's functions are needed; {advice}, or name their axes"
        )
    if (space := "".join(axis for axis in first.axes if axis in "xyz"))[2:] and space[1] != "y":
        raise IclopsError(f"{first}: a 3-D grid must have its axes as x, y, z or as z, y, x")
    if not recording.length:
        raise IclopsError(f"{path}: --take picks none of its {first.size('time')} frames")
    number = _among(path, request.task or 0, recording.tasks)
    (((values,), known),) = recording.read([number], beyond=True)
    part, task = recording.places[number]
    is_told = "x" in first.told_by_length and len(set(first.grid)) > 1
    has_y_first = first.has_y_first if request.axes or first.has_named_axes or is_told else None
    values = values if values.shape[-1] > 1 else values[..., 0]
    own = part.fields[0] if request.in_time else []
    variables = tuple(recorded_variable(arrays, each).of_task(task) for each in own)
    found = Functions(
        str(path), values, first.directions, has_y_first=has_y_first, variables=variables
    )
    known = {name: found.as_given(each) for name, each in known.items()}
    fields = np.moveaxis(known.pop("conditions"), -1, 0) if recording.conditions else ()
    forced = {n for each in part.beside if each.key == "forcing" for n in each.labels}
    told = {
        n: f if n in forced else f[0] for n, f in zip(recording.conditions, fields, strict=True)
    }
    return replace(found, known=told | {name: each[0] for name, each in known.items()})


def functions_of_table(sheet: Sheet, points: int | None, request: Request) -> Functions:
    is_transposed = request.axes[0] == "x" if request.axes else None
    table = function_table(sheet, points, request.in_time, is_transposed)
    order, direction = table.in_space()
    rows = table.rows(request.take) if request.in_time else range(len(table.values))
    values = table.values[rows][:, order]
    time, space = axis_at(table.time, rows), axis_at(table.space, order)
    variable = Variable(table.quantity, ("time", "x"), values.shape, (time, space), {})
    return Functions(
        table.where, values, (direction,), table.names, order, table.ids, variables=(variable,)
    )
