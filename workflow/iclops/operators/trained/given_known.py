"""Check the conditions, the mask and the coordinates that a user gives beside some functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import listed
from iclops.io.axes import coordinate_role, counter_role
from iclops.io.functions import Functions
from iclops.io.known_arrays import check_not_inverted, covered
from iclops.operators import known
from iclops.operators.layout import Layout
from iclops.operators.stored import StoredOperator

_OUTSIDE = 0.25  # of the training points' box


@dataclass(frozen=True)
class Known:
    """With the points in the order of the functions' `values`."""

    where: str
    layout: Layout
    conditions: dict[str, np.ndarray]
    """Each has one entry, or one for each frame or pair."""
    mask: np.ndarray | None = None
    coordinates: np.ndarray | None = None

    def at(self, examples: np.ndarray) -> dict[str, Any]:
        """The fields of a `Batch` of one task, whose examples are these frames or pairs."""
        found = {n: a[None] for n in ("mask", "coordinates") if (a := getattr(self, n)) is not None}
        if self.conditions:
            count = int(examples.max()) + 1
            found["conditions"] = known.conditions_of(self.where, self.conditions, count, self.mask)
        return {name: each[examples * (len(each) > 1)][None] for name, each in found.items()}

    def blanked(self, answers: np.ndarray) -> np.ndarray:
        """With NaN at the masked points."""
        answers = answers.astype(np.float64)
        if self.mask is not None:
            answers[:, self.mask] = np.nan
        return answers


def told_of(functions: Any, conditions: Any, mask: Any, coordinates: Any) -> dict[str, Any]:
    """As `Functions.known` has them, beside these `functions` of the user's."""
    if not isinstance(conditions, Mapping | None):
        raise IclopsError("conditions must be a dict, with a number or an array for each name")
    told = dict(conditions or {}) | {"mask": mask, "coordinates": coordinates}
    return {name: _aligned(each, functions) for name, each in told.items() if each is not None}


def is_xarray(value: Any) -> bool:
    """Whether it is a DataArray or a Dataset. SciPy's sparse arrays may have `coords` too."""
    return hasattr(value, "to_dataset") or hasattr(value, "data_vars")


def _aligned(value: Any, functions: Any) -> Any:
    """If both are xarray's, the value takes the functions' order of axes and points, and start."""
    if not (is_xarray(value) and is_xarray(functions)):
        return value
    first = next(iter(functions.values())) if hasattr(functions, "data_vars") else functions
    shared = [dim for dim in first.dims if dim in value.dims]
    times = [dim for dim in shared if (coordinate_role(dim) or counter_role(dim)) == "time"]
    for dim in (dim for dim in shared if dim in value.indexes and dim in first.indexes):
        own = first[dim]
        value = (
            value.sel({dim: slice(own.values[0], None)})
            if dim in times
            else value.reindex({dim: own})
        )
    return value.transpose(*times, *(dim for dim in shared if dim not in times), ...)


def known_beside(
    model: StoredOperator, given: Functions, layout: Layout, *others: Functions
) -> Known:
    """From `given.known`. If the model takes a mask, a NaN in any of these masks its point."""
    where, grid, told = given.where, layout.grid, dict(given.known)
    as_given = given.as_given(np.zeros((1, *grid))).shape[1:]
    mask, coordinates = told.pop("mask", None), told.pop("coordinates", None)
    if set(told) != set(layout.conditions):
        raise IclopsError(
            f"{model.path} takes the conditions: {listed(layout.conditions) or 'none'}. "
            f"{where} came with: {listed(map(str, told)) or 'none'}"
        )
    if (coordinates is None) == bool(layout.box):
        takes = "needs the coordinates of scattered points" if layout.box else "takes a grid"
        raise IclopsError(f"{model.path} {takes}")
    if mask is not None:
        mask = given.from_given(known.given_mask(where, mask, as_given)[None])[0]
        check_not_inverted(f"{where}: the mask", mask, [given.values])
        if not layout.masked:
            raise IclopsError(f"{model.path} was trained without a mask, and so takes none")
    if layout.masked:
        gaps = [np.isnan(f.values).reshape(len(f.values), *grid, -1) for f in (given, *others)]
        is_missing = np.any([each.any(axis=(0, -1)) for each in gaps], axis=0)
        mask = is_missing if mask is None else mask | is_missing
        if mask.all():
            raise IclopsError(f"{where}: every point is masked, or is NaN at some time")
    if coordinates is not None:
        own = None if mask is None else given.as_given(mask[None])[0]
        coordinates = known.given_coordinates(where, coordinates, grid[0], own)
        coordinates = given.from_given(coordinates[None])[0]
        _check_within(where, coordinates, layout)
    fields = {n: known.condition_of(where, n, told[n], as_given) for n in layout.conditions}
    fields = {name: given.from_given(each) for name, each in fields.items()}
    return Known(where, layout, fields, mask, coordinates)


def without_gaps(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Functions (count, points…), each with its own mean at the masked points."""
    if mask is None:
        return values
    return covered(values.reshape(len(values), *mask.shape, -1), mask).reshape(values.shape)


def _check_within(where: str, places: np.ndarray, layout: Layout) -> None:
    low, high = np.transpose(layout.box)
    margin = _OUTSIDE * (high - low)
    if places.shape[1] != len(low) or ((places < low - margin) | (places > high + margin)).any():
        box = " × ".join(f"[{a:.3g}, {b:.3g}]" for a, b in layout.box)
        raise IclopsError(f"{where}: the coordinates must lie in {box}, as those of training do")
