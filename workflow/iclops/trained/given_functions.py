"""Check a user's functions, and fit a model of operators to their grid and their units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.grids import repeats_its_end
from iclops.common.missing import check_values, refuse_codes
from iclops.common.notes import log
from iclops.common.precision import Narrower
from iclops.common.units import Units
from iclops.files.functions import Functions
from iclops.operators.model import MOST_PAIRS
from iclops.operators.resampling import OnAnyGrid, OnClosedGrid
from iclops.operators.tasks import Predictor

if TYPE_CHECKING:
    from iclops.trained.operators import TrainedOperator

_COARSEST = 8


def checked(model: "TrainedOperator", given: Functions, shape: tuple[int, ...]) -> Functions:
    """Finite functions that have this shape, or can be resampled to it."""
    name, array, axes = given.where, given.values.astype(np.float64), len(model.layout.grid)
    if array.ndim == len(shape) + 2 and array.shape[-1] == 1:
        array = array[..., 0]
    expected = f"(count, {', '.join(map(str, shape))})"
    if array.shape[1:] != shape and array.shape[:-1] == shape and not any(given.directions):
        raise IclopsError(
            f"{name}: expected the shape {expected}, and {array.shape} seems to have its axes in "
            "another order"
        )
    if array.ndim != len(shape) + 1 or array.shape[1 + axes :] != shape[axes:] or not array.size:
        raise IclopsError(f"{name}: expected the shape {expected}, and got {array.shape}")
    if (grid := array.shape[1 : 1 + axes]) != model.layout.grid:
        if not model.layout.periodic:
            raise IclopsError(
                f"{name} has a grid of {_sizes(grid)} points, and the model one of "
                f"{_sizes(model.layout.grid)}. Only a periodic grid is resampled, since the places "
                "of another's points are not known"
            )
        if min(grid) < _COARSEST:
            raise IclopsError(
                f"{name}: expected the shape {expected}, and {array.shape} is too coarse"
            )
    each = array[0].size
    for check in (check_values, refuse_codes):
        check(
            array.reshape(-1, 1),
            lambda at, _: f"{name}, row {at // each + 1}, value {at % each + 1}",
        )
    return replace(given, values=array).along(model.description.get("directions", ()))


def fitted_to(model: "TrainedOperator", inputs: Functions, outputs: Functions) -> Predictor:
    """The model as it applies to this prompt."""
    if len(inputs.values) > MOST_PAIRS:
        raise IclopsError(
            f"{inputs.where} gives {len(inputs.values):,} pairs, over the limit of {MOST_PAIRS}"
        )
    predict, layout = _in_units_of(model, inputs, outputs), model.layout
    closed = _closed_axes(model, inputs.values, outputs.values)
    sizes = inputs.values.shape[1 : 1 + len(layout.grid)]
    if closed:
        log.info("%s: the grid's last point repeats its first", inputs.where)
    if (grid := tuple(size - (axis in closed) for axis, size in enumerate(sizes))) != layout.grid:
        log.warning(
            "%s: its grid of %s points is resampled to the model's %s, as one period, and back",
            *(inputs.where, _sizes(grid), _sizes(layout.grid)),
        )
        predict = OnAnyGrid(predict, layout.grid)
    for axis in closed:
        predict = OnClosedGrid(predict, 2 + axis)
    return predict


def _closed_axes(model: "TrainedOperator", inputs: np.ndarray, outputs: np.ndarray) -> list[int]:
    layout = model.layout
    # A model may have been trained with the repeated point. Older files do not say.
    is_own_grid = inputs.shape[1 : 1 + len(layout.grid)] == layout.grid
    if not layout.periodic or model.description.get("repeats_end", is_own_grid):
        return []

    def is_closed(functions: np.ndarray, axis: int) -> bool:
        first, last = (functions.take(end, 1 + axis) for end in (0, -1))
        has_one_more = functions.shape[1 + axis] == layout.grid[axis] + 1
        are_equal = np.abs(first - last).max() <= 1e-6 * np.ptp(functions)
        return (has_one_more and are_equal) or repeats_its_end(functions, 1 + axis)

    return [a for a in range(len(layout.grid)) if is_closed(inputs, a) and is_closed(outputs, a)]


def _in_units_of(model: "TrainedOperator", inputs: Functions, outputs: Functions) -> Predictor:
    """The built-in network takes frames in any units. For others, float32 must hold the values."""
    layout = model.layout
    if layout.evolves and model.description["model"]["architecture"] == "transformer":
        values = np.concatenate([inputs.values, outputs.values]).reshape(-1, layout.input_channels)
        varying = [channel[:, None] for channel in values.T if np.ptp(channel)]
        if not any(Units.for_single_precision(channel).changes for channel in varying):
            return model._trained
        return _InUnits(model._trained, Units.of_table([values], by_column=True))
    for side, channels in ((inputs, layout.input_channels), (outputs, layout.output_channels)):
        (narrower := Narrower(side.where, channels))(side.values)
        narrower.check()
    return model._trained


@dataclass(frozen=True)
class _InUnits:
    """The change of units is made in float64, so that small waves on a large offset survive."""

    predict: Predictor
    units: Units

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        return self.units.restore(self.predict(*map(self.units.standard, (inputs, outputs, query))))


def _sizes(grid: tuple[int, ...]) -> str:
    return " × ".join(map(str, grid))
