"""Write a forecast with the names, the coordinates and the layout of the frames that it follows."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.labels import Axis, Labels
from iclops.core.notes import listed
from iclops.core.scores import Errors
from iclops.io.axes import ORDER, axis_role
from iclops.io.functions import Functions
from iclops.io.outputs import TABLE_FORMATS, write_samples
from iclops.io.variables import Variable, labels_of

FORECAST_FORMATS = (*TABLE_FORMATS, ".nc", ".npz")

_ERRORS = {
    "estimated_error": "median of the error, as a share of the frame's norm",
    "error_bound": "90% bound on the error, as a share of the frame's norm",
}


def write_forecast(
    path: Path,
    frames: Functions,
    axes: int,
    forecast: np.ndarray,
    errors: Errors,
    equation: str | None,
    from_start: bool = False,
    with_margins: bool = True,
) -> None:
    """`forecast` is oriented as `frames.values`, whose grid has this many `axes`."""
    suffix, variables, is_table = path.suffix.lower(), frames.stored(axes), frames.order is not None
    labels = labels_of(variables, axes)
    time = _continued(labels.time, len(frames.values), len(forecast), from_start)
    if suffix in TABLE_FORMATS:
        names, margin = frames.names, None
        if with_margins:
            if not names or "," in "".join(names):  # -0,5 would be escaped as a formula
                names = _header(frames, axes) or names
            if labels.time.values is not None:
                margin = _heading(time, is_table), _dates_or_numbers(time)
        write_samples(path, frames.as_given(forecast), names, "u", margin)
        return
    values = np.flip(forecast, frames.mirrored).reshape(*forecast.shape[: 1 + axes], -1)
    dataset = _dataset(path, variables, labels._replace(time=time), values, errors, is_table)
    dataset.attrs = {"equation": equation} if equation else {}
    with replacing(path) as partial:
        if suffix == ".nc":
            encoding = {name: {"_FillValue": None} for name in dataset.variables}
            dataset.to_netcdf(partial, engine="h5netcdf", encoding=encoding)
        else:
            arrays = {  # text would be pickled if it stayed as objects
                name: each.values.astype(str) if each.dtype.kind == "O" else each.values
                for name, each in dataset.variables.items()
            }
            with partial.open("wb") as file:
                np.savez(file, **dataset.attrs | arrays | {time.name: _dates_or_numbers(time)})
    print(f"Wrote {path}: shape {dataset[next(iter(dataset))].shape}")


def _continued(time: Axis, given: int, steps: int, from_start: bool) -> Axis:
    """Frames that have no times are counted from 0."""
    times = np.arange(given) if time.values is None else time.values
    ahead, origin = np.arange(1, steps + 1), 0 if from_start else -1
    spans = time.step * ahead
    if (dates := _dates(time)) is not None and len(dates) > 1:
        import pandas as pd

        step = (dates[-1] - dates[0]) / (len(dates) - 1)
        months = round(step / pd.Timedelta(days=30.44))  # which are not equally long
        for offset in (pd.DateOffset(months=months), pd.offsets.MonthEnd(months)):
            if months and all(dates[0] + offset * n == dates[n] for n in range(1, len(dates))):
                later = pd.DatetimeIndex([dates[origin] + offset * int(n) for n in ahead])
                spans = time.step * np.asarray((later - dates[origin]) / step)
    # Fifteen digits, so that 0.1 and 0.2 make 0.3.
    return time._replace(
        values=np.array([float(f"{t:.15g}") for t in float(times[origin]) + spans])
    )


def _dates(time: Axis) -> Any:
    """pandas' dates, if the times are such and their calendar is ours."""
    if " since " in time.attributes.get("units", ""):
        import xarray

        with suppress(ValueError), catch_warnings(action="ignore"):
            coded = xarray.Dataset({"t": ("t", time.values, time.attributes)})
            decoded = xarray.decode_cf(coded).indexes["t"]
            return decoded.round("10us") if decoded.dtype.kind == "M" else None
    return None


def _dates_or_numbers(time: Axis) -> np.ndarray:
    if (dates := _dates(time)) is None:
        return np.asarray(time.values)
    return np.asarray(dates.as_unit("us" if dates.microsecond.any() else "s"))


def _heading(time: Axis, is_table: bool) -> str:
    """One that is known for the times when it is read again."""
    if is_table and time.heading:
        return time.heading
    name = time.name if axis_role(time.name) == "time" else "t"
    units = time.attributes.get("units")
    return f"{name} ({units})" if units and _dates(time) is None else name


def _header(frames: Functions, axes: int) -> list[str] | None:
    """Only a line of single values has one coordinate for each column."""
    space = frames.labels(axes).space[0]
    if space.values is None or frames.values[0].size != len(space.values):
        return None
    places = frames.as_given(space.values[None])[0]
    return [f"{space.name}={place!s} {space.units}".strip() for place in places]


def _dataset(
    path: Path,
    variables: list[Variable],
    labels: Labels,
    values: np.ndarray,
    errors: Errors,
    is_table: bool,
) -> Any:
    import xarray

    if len(variables) == 1 and not (only := variables[0]).name:  # each channel gets an array
        kept = (e for e in zip(only.roles, only.shape, only.axes, strict=True) if e[0] != "channel")
        roles, sizes, axes = zip(*kept, strict=True)
        variables = [Variable(n, roles, sizes, axes, only.attributes) for n in labels.channels]
    grid = dict(zip(ORDER[1:], (labels.time, *labels.space), strict=False))
    data: list[tuple[str, Any]] = []
    coordinates: dict[str, Any] = {}
    ends = np.cumsum([each.channels for each in variables])
    for variable, part in zip(variables, np.split(values, ends[:-1], -1), strict=True):
        dims = []
        for role, size, axis in zip(variable.roles, variable.shape, variable.axes, strict=True):
            axis = grid.get(role, axis)
            dims.append(dim := (not is_table and axis.heading) or axis.name or role)
            if role in grid and not axis_role(
                axis.name
            ):  # so that it is known when it is read again
                places = np.arange(size) if axis.values is None else axis.values
                axis = axis._replace(
                    values=places, attributes={"axis": role[0].upper(), **axis.attributes}
                )
            if axis.values is not None:
                coordinates[axis.name] = dim, axis.values, axis.attributes
        order = np.argsort([ORDER.index(role) for role in variable.roles], stable=True)
        shape = [len(part) if variable.roles[at] == "time" else variable.shape[at] for at in order]
        part = part.reshape(shape).transpose(np.argsort(order))
        data.append((variable.name.replace("/", "_"), (dims, part, variable.attributes)))
    for (name, meaning), error in zip(_ERRORS.items(), errors, strict=True):
        data.append((name, (coordinates[labels.time.name][0], error, {"long_name": meaning})))
    names = [*(name for name, _ in data), *coordinates]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise IclopsError(f"{path} would have two arrays called {listed(repeated)}; write .npy")
    return xarray.Dataset(dict(data), coordinates)
