"""Check a user's functions, and fit a model of operators to their grid and their units."""

from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import has_equal_ends, repeats_its_end
from iclops.core.notes import log
from iclops.core.precision import Narrower
from iclops.core.units import Units
from iclops.io.functions import Functions
from iclops.io.missing import check_values, refuse_codes
from iclops.operators.resampling import OnAnyGrid, OnClosedGrid
from iclops.operators.settings import MOST_PAIRS
from iclops.operators.stored import StoredOperator
from iclops.operators.tasks import Predict

_COARSEST = 8


def checked(
    model: StoredOperator,
    given: Functions,
    shape: tuple[int, ...],
    inputs: Functions | None = None,
) -> Functions:
    """Finite functions that have this shape, or can be resampled to it.

    They run the way that the model's grid does or, where that is not known, that of the `inputs`.
    """
    given = _in_order_of_training(model, given)
    name, array, axes = given.where, given.values.astype(np.float64), len(model.layout.grid)
    if array.ndim == len(shape) + 2 and array.shape[-1] == 1:
        array = array[..., 0]
    expected = f"(count, {', '.join(map(str, shape))})"
    is_told = any(given.directions) and given.order is None
    if array.shape[1:] != shape and array.shape[:-1] == shape and not is_told:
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
    check_numbers(replace(given, values=array))
    if array.shape[1:] == (model.layout.grid[0] + 1,):
        for end, rows in (("first", array), ("last", array[:, ::-1])):
            if _starts_with_times(rows):
                raise IclopsError(f"{name}: its {end} column looks like the times; remove it")
    pairs = zip_longest(model.description.get("directions", ()), (inputs or given).directions)
    return replace(given, values=array).along(tuple(ours or theirs or 0 for ours, theirs in pairs))


def check_numbers(given: Functions) -> None:
    """Refuse values that are not finite, and codes such as −999."""
    name, array = given.where, given.values
    each = array[0].size
    for check in (check_values, refuse_codes):
        check(
            array.reshape(-1, 1),
            lambda at, _: f"{name}, row {at // each + 1}, value {at % each + 1}",
        )


def _in_order_of_training(model: StoredOperator, given: Functions) -> Functions:
    """An array that does not say which axis is x has the order of the file that was trained on."""
    if given.has_y_first is not None or not model.description.get("has_y_first"):
        return given
    grid = given.values.shape[1:3]
    can_only_have_x_first = grid == model.layout.grid != grid[::-1]
    return given if can_only_have_x_first or len(grid) < 2 else given.with_y_first()


def _starts_with_times(rows: np.ndarray) -> bool:
    """Whether the first column rises in steps that are equal, and unlike those of the second."""
    steps, others = np.diff(rows[:, :2], axis=0).T
    is_even = len(steps) > 1 and np.ptp(steps) < 1e-5 * steps[0]
    return bool(is_even and not np.allclose(others, steps, 0.2, 0) and not has_equal_ends(rows, 1))


def fitted_to(model: StoredOperator, inputs: Functions, outputs: Functions) -> Predict:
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


def _closed_axes(model: StoredOperator, inputs: np.ndarray, outputs: np.ndarray) -> list[int]:
    layout = model.layout
    # A model may have been trained with the repeated point. Older files do not say.
    is_own_grid = inputs.shape[1 : 1 + len(layout.grid)] == layout.grid
    if not layout.periodic or model.description.get("repeats_end", is_own_grid):
        return []

    def is_closed(functions: np.ndarray, axis: int) -> bool:
        if functions.shape[1 + axis] == layout.grid[axis] + 1 and has_equal_ends(
            functions, 1 + axis
        ):
            return True
        return repeats_its_end(functions, 1 + axis)

    return [a for a in range(len(layout.grid)) if is_closed(inputs, a) and is_closed(outputs, a)]


def _in_units_of(model: StoredOperator, inputs: Functions, outputs: Functions) -> Predict:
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

    predict: Predict
    units: Units

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        return self.units.restore(self.predict(*map(self.units.standard, (inputs, outputs, query))))


def _sizes(grid: tuple[int, ...]) -> str:
    return " × ".join(map(str, grid))
