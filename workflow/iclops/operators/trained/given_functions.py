"""Check a user's functions, and fit a model of operators to their grid and their units."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest
from math import prod

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import has_equal_ends, repeats_its_end
from iclops.core.notes import listed, log
from iclops.core.precision import Narrower
from iclops.core.units import Units
from iclops.io.functions import Functions
from iclops.io.missing import check_values, refuse_codes
from iclops.io.variables import given_names
from iclops.operators.batch import Batch, Predict
from iclops.operators.layout import Layout
from iclops.operators.settings import MOST_PAIRS
from iclops.operators.stored import StoredOperator
from iclops.operators.trained.given_known import Known, known_beside, without_gaps

_COARSEST = 8


def part_for(model: StoredOperator, given: Functions) -> Layout:
    """Of those that the model was trained on, the layout that these inputs are most like."""
    shape, told = given.values.shape[1:], given.known.keys() - {"mask", "coordinates"}

    def unlikeness(part: Layout) -> tuple[bool, ...]:
        axes = len(part.grid)
        channels = prod(shape[axes:]) != part.input_channels
        return channels, told != set(part.conditions), sorted(shape[:axes]) != sorted(part.grid)

    return min(model.parts, key=unlikeness)._replace(masked=model.takes_mask)


def with_known(
    model: StoredOperator, inputs: Functions, *others: Functions
) -> tuple[list[Functions], Known]:
    """Frames alone, or the inputs, the outputs and the queries, as the model can take them."""
    part = part_for(model, inputs)
    names = given_names(inputs.variables) if inputs.variables and part.evolves else ()
    if names != part.names and set(names) == set(part.names):
        raise IclopsError(f"{inputs.where}: its channels must be in the order {listed(part.names)}")
    found = [x := _arranged(model, inputs, part, part.input_shape)]
    if others:
        y = _arranged(model, others[0].like(inputs), part, part.output_shape, x)
        asked = _arranged(model, others[1].like(inputs), part, part.input_shape, x)
        if x.values.shape[: 1 + len(part.grid)] != y.values.shape[: 1 + len(part.grid)]:
            raise IclopsError(
                f"the pairs are ragged: {x.where} has the shape {x.values.shape}, and {y.where} "
                f"{y.values.shape}"
            )
        if asked.values.shape[1:] != x.values.shape[1:]:
            raise IclopsError(
                f"{asked.where} has functions of shape {asked.values.shape[1:]}, and {x.where} of "
                f"{x.values.shape[1:]}"
            )
        found += y, asked
    layout = part._replace(grid=x.values.shape[1 : 1 + len(part.grid)])
    known = known_beside(model, x, layout, *found[1:])
    found = [replace(each, values=without_gaps(each.values, known.mask)) for each in found]
    for each in found:
        check_numbers(each)
        if each.values.shape[1:] == (part.grid[0] + 1,) and not part.box:
            _refuse_column_of_times(each)
    return found, known


def _arranged(
    model: StoredOperator,
    given: Functions,
    part: Layout,
    shape: tuple[int, ...],
    inputs: Functions | None = None,
) -> Functions:
    """Functions that have this shape, or can be resampled to it.

    They run the way that the model's grid does or, where that is not known, that of the `inputs`.
    """
    given = _in_order_of_training(model, given, part)
    name, array, axes = given.where, given.values.astype(np.float64), len(part.grid)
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
    if (grid := array.shape[1 : 1 + axes]) != part.grid and not part.box:
        if not part.periodic:
            raise IclopsError(
                f"{name} has a grid of {_sizes(grid)} points, and the model one of "
                f"{_sizes(part.grid)}. Only a periodic grid is resampled, since the places "
                "of another's points are not known"
            )
        if min(grid) < _COARSEST:
            raise IclopsError(
                f"{name}: expected the shape {expected}, and {array.shape} is too coarse"
            )
    pairs = zip_longest(model.description.get("directions", ()), (inputs or given).directions)
    return replace(given, values=array).along(tuple(ours or theirs or 0 for ours, theirs in pairs))


def check_numbers(given: Functions) -> None:
    """Refuse values that are not finite, and codes such as −999."""
    where, size, column = given.where, given.values[0].size, given.values.reshape(-1, 1)
    for check in (check_values, refuse_codes):
        check(column, lambda at, _: f"{where}, row {at // size + 1}, value {at % size + 1}")


def _in_order_of_training(model: StoredOperator, given: Functions, part: Layout) -> Functions:
    """An array that does not say which axis is x has the order of the file that was trained on."""
    own, place = part.grid, [p._replace(masked=part.masked) for p in model.parts].index(part)
    had_y_first = np.ravel(model.description.get("has_y_first", False))[place]
    if given.has_y_first is not None or not had_y_first:
        return given
    grid = given.values.shape[1 : 1 + len(own)]
    can_only_have_x_first = grid == own != grid[::-1]
    return given if can_only_have_x_first or len(grid) < len(own) else given.with_y_first(len(own))


def _refuse_column_of_times(given: Functions) -> None:
    """That is an outer column which rises in steps that are equal, and unlike its neighbour's."""
    for end, rows in (("first", given.values), ("last", given.values[:, ::-1])):
        steps, others = np.diff(rows[:, :2], axis=0).T
        is_even = len(steps) > 1 and np.ptp(steps) < 1e-5 * steps[0]
        if is_even and not np.allclose(others, steps, 0.2, 0) and not has_equal_ends(rows, 1):
            raise IclopsError(f"{given.where}: its {end} column looks like the times; remove it")


def fitted_to(model: StoredOperator, trained: Predict, batch: Batch, where: str) -> Predict:
    """`trained`, the model's predictor, as it applies to these prompts."""
    if batch.pairs > MOST_PAIRS:
        raise IclopsError(f"{where} gives {batch.pairs:,} pairs, over the limit of {MOST_PAIRS}")
    predict, closed = _in_units_of(model, trained, batch, where), _closed_axes(model, batch)
    if closed:
        log.info("%s: the grid's last point repeats its first", where)
    grid = tuple(size - (axis in closed) for axis, size in enumerate(batch.layout.grid))
    own = model.settings._grid_for(batch.layout._replace(grid=grid), model.layout, model.parts)
    if grid != own and not (batch.layout.box or any(grid == part.grid for part in model.parts)):
        log.warning(
            "%s: its grid of %s points is resampled to the model's %s, as one period, and back",
            *(where, _sizes(grid), _sizes(own)),
        )
    for axis in closed:
        predict = partial(_without_last_point, axis, predict)
    return predict


def _without_last_point(axis: int, predict: Predict, batch: Batch) -> np.ndarray:
    """Along this axis it repeats the first, so the model is not shown it."""
    grid = tuple(size - (each == axis) for each, size in enumerate(batch.layout.grid))
    opened = batch.with_all(lambda each: np.delete(each, -1, 2 + axis))
    answer = predict(opened._replace(layout=batch.layout._replace(grid=grid)))
    return np.concatenate([answer, answer.take([0], 2 + axis)], 2 + axis)


def _closed_axes(model: StoredOperator, batch: Batch) -> list[int]:
    grids = [part.grid for part in model.parts]
    # A model may have been trained with the repeated point. Older files do not say.
    repeats_end = model.description.get("repeats_end", batch.layout.grid in grids)
    if repeats_end or not batch.layout.periodic:
        return []

    def is_closed(functions: np.ndarray, axis: int) -> bool:
        is_longer = any(functions.shape[2 + axis] == grid[axis] + 1 for grid in grids)
        is_plain = is_longer and has_equal_ends(functions, 2 + axis)
        return is_plain or repeats_its_end(functions, 2 + axis)

    axes = range(len(batch.layout.grid))
    return [a for a in axes if is_closed(batch.inputs, a) and is_closed(batch.outputs, a)]


def _in_units_of(model: StoredOperator, trained: Predict, batch: Batch, where: str) -> Predict:
    """A built-in network takes frames in any units. For others, float32 must hold the values."""
    layout = batch.layout
    if layout.evolves and model.settings.architecture in ("transformer", "fno"):
        frames = np.concatenate([batch.inputs[:, :1], batch.outputs], 1)
        tasks = frames.reshape(len(frames), -1, layout.input_channels)
        varying = (channel[:, None] for task in tasks for channel in task.T if np.ptp(channel))
        is_held = not any(Units.for_single_precision(channel).changes for channel in varying)
        return trained if is_held else partial(_in_standard_units, trained)
    for name, side, channels in (
        (where, batch.inputs, layout.input_channels),
        ("the outputs", batch.outputs, layout.output_channels),
    ):
        narrower = Narrower(name, channels)
        narrower(side)
        narrower.check()
    return trained


def _in_standard_units(predict: Predict, batch: Batch) -> np.ndarray:
    """The change of units is made in float64, so that small waves on a large offset survive."""
    channels = batch.layout.input_channels
    tasks = np.concatenate([batch.inputs, batch.outputs], 1).reshape(len(batch.query), -1, channels)
    units = [Units.of_table([task], by_column=True) for task in tasks]

    def standard(values: np.ndarray) -> np.ndarray:
        return np.array([own.standard(each) for own, each in zip(units, values, strict=True)])

    answers = predict(batch.with_values(standard))
    return np.array([own.restore(each) for own, each in zip(units, answers, strict=True)])


def _sizes(grid: tuple[int, ...]) -> str:
    return " × ".join(map(str, grid))
