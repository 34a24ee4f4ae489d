"""Axes whose ticks enclose the data, and are written in one way throughout a figure."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from iclops.report.numbers import is_plain, number

LETTER_WIDTH = 0.58
"""The width of an average letter, as a share of the size of the type."""
_MOST_TICKS = 7


def scale_values(axes: Sequence[Axes], linear: bool = False) -> None:
    """Give these panels one y axis, which is logarithmic if the values span a factor of four."""
    low, high = min(ax.dataLim.y0 for ax in axes), max(ax.dataLim.y1 for ax in axes)
    if not low <= high:  # every value is an exact baseline's
        low, high = 0.1, 1.0
    # Values that reach zero, as an unbiased MMD² does, get an axis that is linear near it.
    zone = 10.0 ** math.ceil(math.log10(max(-low, 1e-4 * high) or 1))
    for ax in axes:
        if not linear and 0 < 4 * low < high:
            ax.set_yscale("log")
            ticks = _log_ticks(low, high)
        elif not linear and low <= 0 and high > 3 * zone:
            ax.set_yscale("symlog", linthresh=zone, linscale=0.7)
            above = zone * 10.0 ** np.arange(math.ceil(math.log10(high / zone)) + 1)
            ticks = [-zone, 0.0, *above] if low < 0 else [0.0, *above]
        else:
            margin = 0.05 * abs(high) if high - low < 1e-3 * abs(high) else 0
            locator = MaxNLocator(5, steps=[1, 2, 5, 10])
            ticks = list(locator.tick_values(low - margin, high + margin))
        _fix(ax.yaxis, ticks)
        ax.set_ylim(ticks[0], ticks[-1])


def _log_ticks(low: float, high: float) -> list[float]:
    """The finest round numbers that enclose the range and are not too many."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for mantissas in ((1, 2, 5), (1, 3)) if high < 30 * low else ():
        grid = [each * 10.0**power for power in range(first, last + 1) for each in mantissas]
        ticks = grid[np.searchsorted(grid, low, "right") - 1 : np.searchsorted(grid, high) + 1]
        if 1 < len(ticks) < _MOST_TICKS:
            return ticks
    stride = -(-(last - first) // _MOST_TICKS)
    return [10.0**power for power in range(last, first - stride, -stride)][::-1]


def tick_at_values(ax: Axes, values: Sequence[float]) -> None:
    """An x axis with a tick at each of these values. `label_ticks` keeps those that fit."""
    ticks = sorted(set(values))
    if ticks[0] > 0:
        ax.set_xscale("log")
        if len(ticks) == 1:
            ax.set_xlim(ticks[0] / 2, ticks[0] * 2)
    _fix(ax.xaxis, ticks)


def _fix(axis: Axis, ticks: list[float]) -> None:
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_gid("numbers")


def label_ticks(axes: Sequence[Axes], letters: float) -> None:
    """Write the ticks' labels, for panels that are `letters` letters wide.

    If one x axis needs powers of ten, all x axes get them, and likewise the y axes.
    """
    for direction in ("xaxis", "yaxis"):
        fixed = [a for a in (getattr(ax, direction) for ax in axes) if a.get_gid() == "numbers"]
        power = not all(is_plain(tick) for axis in fixed for tick in axis.get_majorticklocs())
        for axis in fixed:
            ticks = axis.get_majorticklocs()
            needs_power = power and (axis.get_scale() != "linear" or not all(map(is_plain, ticks)))
            labels = [number(_rounded(tick, ticks), 6, needs_power) for tick in ticks]
            kept = _fitting(axis, labels, letters) if direction == "xaxis" else range(len(ticks))
            axis.set_ticks([ticks[at] for at in kept], [labels[at] for at in kept])


def _rounded(tick: float, ticks: np.ndarray) -> float:
    """A linear axis' zero may come out as 1e-17."""
    return 0.0 if ticks[0] < 0 and abs(tick) < 1e-12 * np.ptp(ticks) else float(tick)


def _fitting(axis: Axis, labels: list[str], letters: float) -> list[int]:
    """The two end ticks, and those between whose labels overlap no other."""
    places = axis.get_transform().transform(axis.get_majorticklocs())
    places = (places - places[0]) / (np.ptp(places) or 1) * 0.9 * letters
    last, kept = len(labels) - 1, [0]

    def apart(left: int, right: int) -> bool:
        return places[right] - places[left] > (len(labels[left]) + len(labels[right])) / 2 + 0.7

    for at in range(1, last):
        if apart(kept[-1], at) and apart(at, last):
            kept.append(at)
    return sorted({*kept, last})
