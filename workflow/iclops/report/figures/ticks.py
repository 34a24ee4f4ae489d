"""The scales of a figure's axes, and their ticks."""

import math
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from iclops.report.numbers import is_plain, number

LETTER_WIDTH = 0.58
"""The width of an average letter, as a share of the size of the type."""


def scale_values(axes: Sequence[Axes], linear: bool = False) -> None:
    """Give these panels one y axis, which is logarithmic if the values span a factor of four."""
    low, high = min(ax.dataLim.y0 for ax in axes), max(ax.dataLim.y1 for ax in axes)
    if not low <= high:  # every value is an exact baseline's
        low, high = 0.1, 1.0
    if high - low <= 1e-3 * abs(high):
        low, high = low - 0.05 * abs(high or 1), high + 0.05 * abs(high or 1)
    # Values that reach zero, as an unbiased MMD² does, get an axis that is linear near it.
    zone = 10.0 ** math.ceil(math.log10(max(-low, 1e-4 * high)))
    for ax in axes:
        if not linear and 0 < 4 * low < high:
            ax.set_yscale("log")
            if high < 30 * low:
                ticks = ticker.LogLocator(subs=(1, 2, 5), numticks=9).tick_values(low, 10 * high)
            else:
                ticks = ticker.LogLocator(numticks=6).tick_values(low, high)
        elif not linear and low <= 0 and high > 3 * zone:
            ax.set_yscale("symlog", linthresh=zone, linscale=0.7)
            # At a power of ten itself, the locator's logarithm may be rounded down a decade.
            locator = ticker.SymmetricalLogLocator(linthresh=2 * zone, base=10)
            ticks = locator.tick_values(-3 * zone, 10 * high)
        else:
            ticks = ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        # The axis ends at the nearest ticks that enclose the values.
        ticks = ticks[max(0, np.searchsorted(ticks, low, "right") - 1) :]
        ticks = ticks[: np.searchsorted(ticks, high) + 1]
        _set_ticks(ax.yaxis, ticker.FixedLocator(ticks))
        ax.set_ylim(ticks[0], ticks[-1])


def tick_at_values(ax: Axes, values: Sequence[float]) -> None:
    """An x axis with a tick at each of these values, as far as their labels fit."""
    ticks = sorted(set(values))
    if ticks[0] > 0:
        ax.set_xscale("log")
        if len(ticks) == 1:
            ax.set_xlim(ticks[0] / 2, ticks[0] * 2)
    ax.set_xticks(ticks)  # this widens the axis to hold them
    _set_ticks(ax.xaxis, _SpacedLocator(ticks))


def _set_ticks(axis: Axis, locator: ticker.Locator) -> None:
    axis.set_major_locator(locator)
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_NumberFormatter())


class _NumberFormatter(ticker.Formatter):
    """Writes numbers as the tables do. If one tick needs a power of ten, all get one."""

    def format_ticks(self, values: list[float]) -> list[str]:
        return [number(value, 6, not all(map(is_plain, values))) for value in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        return number(x, 6)


class _SpacedLocator(ticker.FixedLocator):
    """Keeps the two end ticks, and those between whose labels overlap no other.

    `FixedLocator` itself thins by a stride, which does not part values that are unevenly spaced.
    """

    def __call__(self) -> list[float]:
        assert isinstance(self.axis, Axis)
        ticks, ax = list(super().__call__()), self.axis.axes
        letter = LETTER_WIDTH * mpl.rcParams["font.size"] * ax.figure.dpi / 72
        places = ax.get_xaxis_transform().transform([(tick, 0) for tick in ticks])[:, 0] / letter
        widths = [len(label) + 0.7 for label in _NumberFormatter().format_ticks(ticks)]
        last, kept = len(ticks) - 1, [0]
        for at in range(1, last):
            if all(
                abs(places[at] - places[n]) > (widths[at] + widths[n]) / 2 for n in (kept[-1], last)
            ):
                kept.append(at)
        return [ticks[at] for at in sorted({*kept, last})]
