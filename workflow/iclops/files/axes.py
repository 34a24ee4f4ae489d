"""Tell what the axes of a recorded array stand for, or say that they are ambiguous."""

from collections.abc import Sequence
from itertools import combinations, permutations
from math import inf, prod

from iclops.common.errors import IclopsError
from iclops.files.array_files import Shapes

ORDER = ("task", "time", "x", "y", "channel")
"""Every axis, in the usual order. For pairs, `time` is the axis that counts them."""
Axes = tuple[str, ...]

_COORDINATES = {
    **dict.fromkeys(["t", "tt", "ts", "time", "times", "t-coordinate"], "time"),
    **dict.fromkeys(["x", "xx", "xs", "x-coordinate"], "x"),
    **dict.fromkeys(["y", "yy", "ys", "y-coordinate"], "y"),
}
# Unless the axes are named:
_MOST_CHANNELS = 3
_FEWEST_POINTS = 4


def coordinate_lengths(shapes: Shapes) -> dict[str, int]:
    """The length of each axis that the file has a vector of coordinates for."""
    vectors = {name: shape for name, shape in shapes.items() if shape and prod(shape) == max(shape)}
    named = ((name.rpartition("/")[2].lower(), max(shape)) for name, shape in vectors.items())
    return {_COORDINATES[name]: size for name, size in named if name in _COORDINATES and size > 1}


def named_axes(names: Sequence[str]) -> Axes:
    axes = tuple({"pair": "time", "t": "time"}.get(name.lower(), name.lower()) for name in names)
    if not {"time", "x"} <= set(axes) <= set(ORDER) or len(set(axes)) < len(axes):
        raise IclopsError(
            f"the axes {', '.join(names)} must name each axis once: time (or pair) and x, "
            "and task, y and channel if there are any"
        )
    return axes


def inferred_axes(
    where: str,
    shape: tuple[int, ...],
    lengths: dict[str, int],
    usual_order: bool,
    has_tasks: bool | None,
) -> Axes:
    """The one order that fits the shape and the coordinates' `lengths`.

    With `usual_order`, that is tried first. `has_tasks` is None if the array may be one
    task or several.
    """
    names = ORDER[1:] if has_tasks is False else ORDER
    usual = [axes for axes in combinations(names, len(shape)) if {"time", "x"} <= set(axes)]
    if has_tasks and len(shape) > 2 and "y" not in lengths:
        usual = [axes for axes in usual if "task" in axes]
    fitting = [axes for axes in usual if usual_order and _fits(axes, shape, lengths)]
    # Frames of a 2-D grid are saved with time last about as often as with time first.
    if not lengths and any("y" in axes and "channel" not in axes for axes in fitting):
        fitting = []
    elif not fitting and {"time", "x"} <= lengths.keys():
        orders = (order for axes in usual for order in permutations(axes))
        fitting = [axes for axes in orders if _fits(axes, shape, lengths)]
    if len(fitting) != 1:
        example = ", ".join(usual[0] if usual else ORDER)
        raise IclopsError(
            f"{where}: the order of the axes of its shape {shape} is ambiguous; "
            f"name them with axes, as in [{example}]"
        )
    return fitting[0]


def _fits(axes: Axes, shape: tuple[int, ...], lengths: dict[str, int]) -> bool:
    sizes = dict(zip(axes, shape, strict=True))
    # After both axes of a grid, a further one can only hold channels.
    if (
        sizes.get("channel", 0) > (2 * _MOST_CHANNELS if "y" in sizes else _MOST_CHANNELS)
        or min(sizes["x"], sizes.get("y", inf)) < _FEWEST_POINTS
    ):
        return False
    if "x" in lengths and ("y" in sizes) != ("y" in lengths):
        return False
    # PDEBench's vector of times may have one entry more than there are frames.
    return all(
        sizes.get(axis) in ((length, length - 1) if axis == "time" else (length,))
        for axis, length in lengths.items()
    )
