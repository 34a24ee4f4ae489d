"""How a file lays out and labels its frames, kept so that a forecast can be written like them."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from iclops.core.labels import Axis, Labels
from iclops.io.axes import ORDER, SPACE, Axes
from iclops.io.coordinates import Coordinates
from iclops.io.recorded_array import RecordedArray
from iclops.io.stored_array import Arrays

# Packing, fill values and valid ranges are true only of the values that were read.
_DESCRIPTIVE = "units", "long_name", "standard_name", "description", "calendar", "axis", "positive"
_NO_NAME = re.compile(r"array|arr_\d+")
_NO_QUANTITY = "", "frames", "data", "values", "tensor"


class Variable(NamedTuple):
    """An array, with its axes in the file's order. A name that the file does not give is ''."""

    name: str
    roles: Axes
    shape: tuple[int, ...]
    axes: tuple[Axis, ...]
    attributes: Mapping[str, str]

    @classmethod
    def bare(
        cls, name: str, shape: tuple[int, ...], attributes: Mapping[str, Any], dims: Axes = ()
    ) -> Self:
        """With time first. Its y may yet prove to be the channels of a 1-D grid."""
        roles = ("time", "x", "y", *["channel"] * len(shape))[: len(shape)]
        name = "" if _NO_NAME.fullmatch(name) else name.rpartition("/")[2]
        axes = tuple(map(Axis, dims or [""] * len(shape)))
        return cls(name, roles, shape, axes, _descriptive(attributes))

    def on_axes(self, axes: int) -> Self:
        """A bare array's roles are a guess, until the number of the grid's axes is known."""
        if axes == 3 and "z" not in self.roles:
            at = self.roles.index("channel")
            return self._replace(roles=(*self.roles[:at], "z", *self.roles[at + 1 :]))
        return self._with_roles({"y": "channel"}) if axes == 1 else self

    def turned(self, axes: int) -> Self:
        """With the grid's axes, of which there are this many, in reverse."""
        last = SPACE[axes - 1]
        return self.on_axes(axes)._with_roles({"x": last, last: "x"})

    def of_task(self, task: int) -> Self:
        """With that one task along its axis of tasks, if it has such an axis."""
        if "task" not in self.roles:
            return self
        shape, axes, at = list(self.shape), list(self.axes), self.roles.index("task")
        shape[at], axes[at] = 1, axis_at(axes[at], [task])
        return self._replace(shape=tuple(shape), axes=tuple(axes))

    @property
    def channels(self) -> int:
        return prod(n for n, role in zip(self.shape, self.roles, strict=True) if role == "channel")

    def axis(self, role: str) -> Axis:
        return self.axes[self.roles.index(role)] if role in self.roles else Axis("")

    def _with_roles(self, new: Mapping[str, str]) -> Self:
        return self._replace(roles=tuple(new.get(role, role) for role in self.roles))


def axis_of(
    name: str, values: np.ndarray | None, attributes: Mapping[str, Any], heading: str = ""
) -> Axis:
    attributes = _descriptive(attributes)
    units = attributes.get("units", "").partition(" since ")[0]
    return Axis(name, values, "s" if units == "seconds" else units, attributes, heading)


def axis_at(axis: Axis, index: Any) -> Axis:
    """With these of its values, if it has any."""
    return axis if axis.values is None else axis._replace(values=axis.values[index])


def recorded_variable(arrays: Arrays, recorded: RecordedArray) -> Variable:
    array = arrays[recorded.name]
    found = Coordinates(arrays).labels(recorded.name, array)
    variable = Variable.bare(recorded.name, array.shape, array.attributes, array.dims)
    axes = []
    for role, size, axis in zip(recorded.axes, array.shape, variable.axes, strict=True):
        along = found.along(role, recorded.axes) if role in ("time", *SPACE) else None
        # PDEBench's times have one entry too many.
        if along and prod(along.shape) in (size, size + (role == "time")):
            name = next(name for name, each in arrays.items() if each is along).rpartition("/")[2]
            values, attributes = along.read_coordinates()
            values = values.ravel()[recorded.frames] if role == "time" else values.ravel()
            axis = axis_of(name, values, attributes, axis.name)
        elif (index := array.indexes.get(axis.name)) is not None and role in ("task", "channel"):
            axis = axis_of(axis.name, index.values, index.attrs)
        axes.append(axis)
    return variable._replace(roles=recorded.axes, axes=tuple(axes))


def labels_of(variables: Sequence[Variable], axes: int) -> Labels:
    """With plain names for those that are not given."""
    plain = Labels.plain(axes, sum(each.channels for each in variables))
    units = tuple(v.attributes.get("units", "") for v in variables for _ in range(v.channels))
    time, *space = (
        (axis := variables[0].axis(role))._replace(name=axis.name or default.name)
        for role, default in zip(ORDER[1:], (plain.time, *plain.space), strict=False)
    )
    channels = _distinct_names(variables) or plain.channels
    return Labels(channels, time, tuple(space), units if any(units) else ())


def given_names(variables: Sequence[Variable]) -> tuple[str, ...]:
    """The channels' names, or none if the file does no more than count them."""
    names = _distinct_names(variables)
    return () if len(variables) == 1 and names[:1] == (f"{variables[0].name}1",) else names


def _distinct_names(variables: Sequence[Variable]) -> tuple[str, ...]:
    """The channels' names, if each has its own."""
    names = tuple(name for each in variables for name in _channel_names(each))
    return names if all(names) and len(set(names)) == len(names) else ()


def _channel_names(variable: Variable) -> list[str]:
    count, given = variable.channels, variable.axis("channel").values
    if given is not None and given.dtype.kind in "SUO" and len(given) == count:
        return list(map(str, given.astype(str)))
    if variable.name.lower() in _NO_QUANTITY:
        return [""] * count
    return [variable.name] if count == 1 else [f"{variable.name}{n + 1}" for n in range(count)]


def _descriptive(attributes: Mapping[str, Any]) -> dict[str, str]:
    found = {key: attributes.get(key) for key in _DESCRIPTIVE}
    return {
        key: text.decode(errors="replace") if isinstance(text, bytes) else str(text)
        for key, text in found.items()
        if isinstance(text, str | bytes) and text
    }
