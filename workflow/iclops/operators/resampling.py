"""Carry prompts to the grid that a method works on, and its answers back."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from iclops.operators.batch import Batch, filled, joined
from iclops.operators.layout import Layout
from iclops.operators.tasks import Map, Tasks

_NEIGHBOURS = 8  # for each direction


def on_grid(batch: Batch, grid: tuple[int, ...] | None = None) -> tuple[Batch, Map]:
    """The batch on this grid over the same domain, and what takes an answer back to its points.

    Without a `grid`, only scattered points are moved, to the grid that suits their number.
    """
    layout = batch.layout
    if layout.box:
        return _from_points(batch, layout.gridded(grid))
    if grid in (None, layout.grid):
        return batch, lambda answer: answer
    assert grid
    there = partial(resampled, grid=grid, periodic=layout.periodic)
    moved = batch._replace(layout=layout._replace(grid=grid)).with_all(there)
    if batch.mask is not None:
        moved = moved._replace(mask=moved.mask > 0.5)
    return moved, partial(resampled, grid=layout.grid, periodic=layout.periodic)


def answers_on_grid(batch: Batch, answers: np.ndarray) -> np.ndarray:
    """Any answers at scattered points, on the grid that `on_grid` takes by default."""
    if not batch.layout.box:
        return answers
    return _examples_onto(batch.layout.gridded(), batch, answers, batch.pairs)


def resampled(functions: np.ndarray, grid: tuple[int, ...], periodic: bool) -> np.ndarray:
    """Functions of shape (tasks, count, points…) on this grid, by cubic splines."""
    kind = np.result_type(functions, np.float32)
    for axis, size in enumerate(grid, start=2):
        matrix = _spline_matrix(functions.shape[axis], size, periodic).astype(kind)
        functions = (functions.swapaxes(axis, -1) @ matrix).swapaxes(axis, -1)
    return np.ascontiguousarray(functions)


@cache
def _spline_matrix(given: int, wanted: int, periodic: bool) -> np.ndarray:
    """Both grids span one period, or else have their first and last points in common."""
    from scipy.interpolate import CubicSpline
    from scipy.ndimage import zoom

    if periodic:
        each = partial(zoom, zoom=wanted / given, mode="grid-wrap", grid_mode=True)
        return np.array([each(row) for row in np.eye(given)])
    return CubicSpline(np.linspace(0, 1, given), np.eye(given))(np.linspace(0, 1, wanted)).T


def gridded_tasks(tasks: Tasks, layout: Layout, gridded: Layout) -> Tasks:
    """Scattered tasks on a grid, so that a training interpolates each function just once."""
    known = dict(tasks.known)
    there = partial(_onto, gridded, layout, known.pop("coordinates"), known.pop("mask", None))
    known = {name: there(each) for name, each in known.items()}
    if tasks.frames is not None:
        return Tasks.of_frames(there(tasks.frames), **known)
    return replace(tasks, inputs=there(tasks.inputs), outputs=there(tasks.outputs), known=known)


def _examples_onto(gridded: Layout, batch: Batch, functions: np.ndarray, first: int) -> np.ndarray:
    """Functions at the points of the batch's examples, from the `first` of those on."""
    own = slice(first, first + (1 if batch.layout.evolves else functions.shape[1]))
    mask = None if batch.mask is None else batch.mask[:, own]
    return _onto(gridded, batch.layout, batch.coordinates[:, own], mask, functions)


def _from_points(batch: Batch, gridded: Layout) -> tuple[Batch, Map]:
    layout, pairs, queries = batch.layout, batch.pairs, batch.query.shape[1]
    there = partial(_examples_onto, gridded, batch)
    values = there(batch.inputs, 0), there(batch.outputs, 0), there(batch.query, pairs)
    if (conditions := batch.conditions) is not None:
        conditions = joined(there(conditions[:, :pairs], 0), there(conditions[:, pairs:], pairs))
    moved = Batch(gridded, *values, conditions=conditions, steps=batch.steps)

    def back(answer: np.ndarray) -> np.ndarray:
        """Of frames only the change comes back, which spares them the error of interpolating."""
        places = batch.coordinates[:, pairs : pairs + queries]
        if layout.evolves:
            changes = zip(answer - moved.query, places[:, 0], strict=True)
            found = batch.query + np.array([_at(layout, v, p) for v, p in changes])
        else:
            each = (zip(*task, strict=True) for task in zip(answer, places, strict=True))
            found = np.array([[_at(layout, v[None], p)[0] for v, p in task] for task in each])
        return filled(found, batch.mask_of_answers)

    return moved, back


def _at(layout: Layout, functions: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Functions (count, grid…, channels…) over the box, at these points, by cubic splines."""
    from scipy.interpolate import NdBSpline, make_interp_spline

    coefficients, knots = np.moveaxis(functions, 0, len(layout.box)), list[np.ndarray]()
    for axis, ends in enumerate(layout.box):
        line = np.linspace(*ends, coefficients.shape[axis])
        spline = make_interp_spline(line, coefficients, axis=axis, check_finite=False)
        coefficients, knots = np.moveaxis(spline.c, 0, axis), [*knots, spline.t]
    return NdBSpline(tuple(knots), coefficients, 3)(places).swapaxes(0, 1)


def _onto(
    gridded: Layout,
    layout: Layout,
    coordinates: np.ndarray,
    mask: np.ndarray | None,
    functions: np.ndarray,
) -> np.ndarray:
    """The coordinates and the mask have an entry for each function of a task, or one for all."""
    lines = (np.linspace(*ends, n) for ends, n in zip(layout.box, gridded.grid, strict=True))
    nodes = np.stack(np.meshgrid(*lines, indexing="ij"), -1).reshape(-1, len(layout.box))
    steps = np.ptp(layout.box, axis=1) / gridded.grid
    mask = np.zeros(coordinates.shape[:3], bool) if mask is None else mask
    coordinates, hidden = np.broadcast_arrays(coordinates, mask[..., None])
    sets, channels = coordinates.shape[1], functions.shape[3:]
    shape = len(functions), max(sets, functions.shape[1]), len(nodes), *channels
    found = np.empty(shape, np.result_type(functions, "f4"))
    for task, each in np.ndindex(len(functions), sets):
        own, kept = slice(each, each + 1) if sets > 1 else slice(None), ~hidden[task, each, :, 0]
        values = functions[task, own if functions.shape[1] > 1 else slice(None)][:, kept]
        sources = coordinates[task, each, kept]
        found[task, own] = _interpolated(values, sources / steps, nodes / steps)
    return found.reshape(*found.shape[:2], *gridded.grid, *channels)


def _interpolated(functions: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(count, sources, channels…) → (count, targets, channels…), by splines.

    Far from every source a spline strays, so it is kept within twice each function's own range.
    """
    from scipy.interpolate import RBFInterpolator, make_interp_spline

    values, directions = functions.swapaxes(0, 1), sources.shape[1]
    if directions == 1:
        order = sources[:, 0].argsort()
        spline = make_interp_spline(sources[order, 0], values[order], check_finite=False)
        found = spline(targets[:, 0])
    else:
        # On a stretched lattice the nearest points may all be in one row, and more are needed.
        for near in (*(_NEIGHBOURS * directions * 4**n for n in range(3)), None):
            with suppress(*[np.linalg.LinAlgError] * bool(near)):
                # A little smoothing, since two nodes of a mesh may be at one place.
                found = RBFInterpolator(sources, values, near, smoothing=1e-9)(targets)
                break
    low, high = values.min(axis=0), values.max(axis=0)
    return found.clip(1.5 * low - high / 2, 1.5 * high - low / 2).swapaxes(0, 1)
