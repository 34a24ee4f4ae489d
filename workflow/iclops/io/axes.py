"""Tell what the axes of a recorded array stand for, or say that they are ambiguous.

An axis' **role** is one of `ORDER`. It may follow from the axis' name, or from the length of a
vector of coordinates.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations, permutations
from typing import NoReturn
from unicodedata import normalize

from iclops.core.errors import IclopsError

SPACE = "x", "y", "z"
ORDER = ("task", "time", *SPACE, "channel")
"""Every axis, in the usual order. For pairs, `time` is the axis that counts them."""
Axes = tuple[str, ...]

_UNIT = r"( ?[(\[/\\].*|[ _]in[ _].*|[ _]([mμun]?[sm]|sec(onds)?|min|h(ours)?|d(ays)?|[ck]m))?"
_VECTOR = r"coord(inate)?s?|star|grid|vec(tor)?|arr(ay)?|val(ue)?s|list"
_COORDINATES = {
    "time": rf"tt?|ts|t(ime)?[-_]?({_VECTOR}|span|eval|points)"
    r"|(valid|sim(ulation)?|elapsed|physical)?[ _]?times?|elapsed|timestamps?|date(time)?s?",
    "x": rf"xx?|xs|x[-_]?({_VECTOR})|lon(gitude)?|position",
    "y": rf"yy?|ys|y[-_]?({_VECTOR})|lat(itude)?",
    "z": r"zz?|z[-_]coordinate|lev(el)?|depth|height",
}
_COUNTERS = {
    "time": r"(time[ _]?)?steps?|frames?|snapshots?|iter(ation)?|nt|pairs?|examples?"
    r"|(second|minute|hour|day|week|month|year)s?",
    "task": r"(task|run|sample|batch|member|case|reali[sz]ation|sim(ulation)?)s?|traj\w*|ensemble",
    "channel": r"(channel|comp(onent)?|var(iable)?|field)s?|species",
    "x": "nx",
    "y": "ny",
    "z": "nz",
}
# Unless the axes are named:
_MOST_CHANNELS = 3
_FEWEST_POINTS = 4


def coordinate_role(name: str) -> str | None:
    """`time`, `x`, `y` or `z`, if a vector or a column of this name holds such coordinates."""
    return _role(_COORDINATES, name)


def counter_role(name: str) -> str | None:
    """The role of an axis that is named after what it counts, such as `run` or `step`."""
    return _role(_COUNTERS, name)


def axis_role(name: str) -> str | None:
    return coordinate_role(name) or counter_role(name)


def name_and_units(heading: str) -> tuple[str, str]:
    """Of a coordinate such as `Time (s)` or `x_mm`."""
    found = re.fullmatch(f"(.+?){_UNIT}", heading.strip(), re.I)
    name, units = found.groups("")[:2] if found else ("", "")
    units = re.sub(r"^[ _]in[ _]", "", units).strip(" _()[]/\\")
    return name, "" if coordinate_role(units) else units  # a table's corner may be t/x


def _role(patterns: Mapping[str, str], name: str) -> str | None:
    name = normalize("NFKC", name).strip().lower()
    return next((r for r, text in patterns.items() if re.fullmatch(f"({text}){_UNIT}", name)), None)


def named_axes(names: Sequence[str]) -> Axes:
    axes = tuple({"pair": "time", "t": "time"}.get(name.lower(), name.lower()) for name in names)
    needed = {"time", "x", *("y" if "z" in axes else "")}
    if not needed <= set(axes) <= set(ORDER) or len(set(axes)) < len(axes):
        raise IclopsError(
            f"the axes {', '.join(names)} must name each axis once: time (or pair) and x, "
            "and task, y, z and channel if there are any"
        )
    return axes


def inferred_axes(
    where: str,
    shape: tuple[int, ...],
    roles: Sequence[str | None],
    lengths: Mapping[str, int],
    usual_order: bool,
    has_tasks: bool | None,
    has_channels: bool,
) -> Axes:
    """The one order that fits the shape, the `roles` that are known, and the vectors' `lengths`.

    Unless both time and x are known, only the usual order is tried, and that only if `usual_order`.
    `has_tasks` is None if the array may be one task or several. Without `has_channels`, it is one
    of several arrays that are a channel each.
    """
    known = {*roles, *lengths}
    if None not in roles and _is_whole(roles):
        return tuple(map(str, roles))
    in_order = [axis for axis in ORDER if axis != "z" or "z" in known]  # a bare array has no z
    usual = [axes for axes in combinations(in_order, len(shape)) if {"time", "x"} <= set(axes)]
    orders = (order for axes in usual for order in permutations(axes))
    possible = [axes for axes in orders if _fits(axes, shape, roles, lengths)]
    if has_tasks is False:
        possible = [
            a for a in possible if "task" not in a or shape[a.index("task")] == 1
        ] or possible
    if usual_order and has_tasks is not False and any(axes[0] == "task" for axes in possible):
        # With as many tasks as frames or points, the values must confirm the usual order later.
        possible = [
            a for a in possible if "task" not in a[1:] or shape[a.index("task")] != shape[0]
        ]
    if {"time", "x"} <= known:
        if not has_channels:
            possible = [axes for axes in possible if "channel" not in axes] or possible
        fitting = _distinct(possible, shape)
        # Nobody saves two or three tasks last in each of a folder's files.
        if has_tasks is None and len(last := [a for a in fitting if a[-1] != "task"]) == 1:
            fitting = last if last[0][-1] == "channel" else fitting
    else:
        fitting = [axes for axes in possible if usual_order and axes in usual]
        if has_tasks and len(shape) > 2 and "y" not in known:
            fitting = [axes for axes in fitting if "task" in axes]
        fitting = _distinct(fitting, shape)
        # Frames of a 2-D grid are saved with time last about as often as with time first.
        is_bare_plane = known == {None} and any("y" in a and "channel" not in a for a in fitting)
        within_a_task = shape[any(axes[0] == "task" for axes in fitting) :]
        if is_bare_plane or any(within_a_task.count(length) > 1 for length in lengths.values()):
            fitting = []
    if len(fitting) != 1:
        refuse_order(where, shape, fitting or usual[:1] or [ORDER])
    return fitting[0]


def refuse_order(where: str, shape: tuple[int, ...], orders: Sequence[Axes]) -> NoReturn:
    message = " or ".join(f"[{', '.join(axes)}]" for axes in orders[:2])
    raise IclopsError(
        f"{where}: the order of the axes of its shape {shape} is ambiguous; "
        f"name them with axes, as in {message}"
    )


def _is_whole(roles: Sequence[str | None]) -> bool:
    """Only channels may have several axes, as a tensor's components do."""
    return {"time", "x"} <= set(roles) and all(roles.count(role) < 2 for role in ORDER[:-1])


def _distinct(orders: list[Axes], shape: tuple[int, ...]) -> list[Axes]:
    """The first of the orders that differ only in axes of length 1, or among the grid's."""
    found: dict[Axes, Axes] = {}
    for axes in sorted(orders, key=lambda axes: [ORDER.index(axis) for axis in axes]):
        long = (axis for axis, size in zip(axes, shape, strict=True) if size > 1)
        found.setdefault(tuple("x" if axis in SPACE else axis for axis in long), axes)
    return list(found.values())


def _fits(
    axes: Axes, shape: tuple[int, ...], roles: Sequence[str | None], lengths: Mapping[str, int]
) -> bool:
    sizes, known = dict(zip(axes, shape, strict=True)), {*roles, *lengths}
    if any(role not in (None, axis) for role, axis in zip(roles, axes, strict=True)):
        return False
    # After both axes of a grid, a further one can only hold channels.
    most_channels = _MOST_CHANNELS * (2 if "y" in sizes and axes[0] != "channel" else 1)
    if "channel" not in roles and sizes.get("channel", 0) > most_channels:
        return False
    if any(sizes[axis] < _FEWEST_POINTS for axis in SPACE if axis in sizes and axis not in roles):
        return False
    if "x" in known and any((axis in sizes) != (axis in known) for axis in "yz"):
        return False
    # PDEBench's vector of times may have one entry more than there are frames.
    return all(
        sizes.get(axis) in ((length, length - 1) if axis == "time" else (length,))
        for axis, length in lengths.items()
    )
