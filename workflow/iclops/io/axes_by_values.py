"""Check an order of axes against the values: neighbouring points are alike, and tasks are not."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from iclops.io.axes import ORDER, refuse_order
from iclops.io.recorded_array import RecordedArray

_SMOOTH = 0.2  # neighbours' mean squared difference, over that of any two
_CLEARLY = 0.5


def check_axes(array: RecordedArray, glimpse: Callable[[], np.ndarray]) -> None:
    """`glimpse` gives a few tasks' first frames or outputs, with the axes in the usual order."""
    if "task" not in array.axes:
        return
    taken = tuple(array.noun if a == "time" and array.noun == "pair" else a for a in array.axes)
    for rival in array.told_by_length:
        if array.size(rival) == array.size("task"):
            values, axis = glimpse(), ORDER.index(rival)
            if not _roughness(np.moveaxis(values, axis, 0)) < _CLEARLY * _roughness(values):
                swapped = tuple({"task": rival, rival: "task"}.get(a, a) for a in array.axes)
                refuse_order(str(array), array.shape, [taken, swapped])
    if array.axes[:2] == ("task", "time") and "time" in array.told_by_length:
        return  # a plane's times would be first or last
    if len(array.axes) == 3 and _may_be_one_task_on_a_plane(array, glimpse()):
        refuse_order(str(array), array.shape, [taken, (taken[array.axes.index("time")], "x", "y")])


def _may_be_one_task_on_a_plane(array: RecordedArray, values: np.ndarray) -> bool:
    if array.noun == "pair":
        return array.size("time") == array.size("x") or _is_smooth(values.swapaxes(0, 1))
    # A sweep of a parameter is smooth too, but then all tasks start alike.
    starts = values[:, 0]
    return _is_smooth(values) and not (np.ptp(starts) and (starts == starts[0]).all())


def _is_smooth(values: np.ndarray) -> bool:
    """Along the first axis."""
    return len(values) >= 8 and _roughness(values) < _SMOOTH * 2 * float(values.var(axis=0).mean())


def _roughness(values: np.ndarray) -> float:
    """The mean squared difference between neighbours along the first axis."""
    squares = [np.mean((after - before) ** 2) for before, after in pairwise(values)]
    return float(np.mean(squares or [np.nan]))
