"""A picture of a forecast, beside the frames that it follows, and of its estimated error."""

import re
import textwrap
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from iclops.core.atomic import replacing
from iclops.core.labels import Axis, Labels
from iclops.core.scores import Errors
from iclops.operators.layout import channels_first
from iclops.report.figures.style import COLOURS, STYLE
from iclops.report.numbers import number
from iclops.report.settings import WIDTHS

_SHOWN = 3  # steps of the forecast
_LETTERS = 88  # in a line of the title
_MESH: dict[str, Any] = {"cmap": "viridis", "rasterized": True}
_SIZES: dict[Any, Any] = {"font.size": 8, "axes.titlesize": 8}


def draw_forecast(
    path: Path,
    given: np.ndarray,
    forecast: np.ndarray,
    labels: Labels,
    errors: Errors,
    equation: str | None,
) -> None:
    """Both arrays are (count, grid…), with any channels last. `given` starts at the first time."""
    fields = channels_first(np.concatenate([given, forecast]), len(labels.space)).swapaxes(0, 1)
    is_line, channels, title = len(labels.space) == 1, len(fields), _wrapped(equation or "")
    heights = [2.1 if is_line else 1.7] * channels + [1.5]
    with mpl.rc_context(STYLE | _SIZES), replacing(path) as partial:
        size = WIDTHS["page"], sum(heights) + 0.16 * len(title.splitlines())
        figure = Figure(size, dpi=200, layout="constrained")
        figure.suptitle(title, x=0.01, ha="left", fontsize=9)
        *rows, last = figure.subfigures(channels + 1, squeeze=False, height_ratios=heights)[:, 0]
        # Evenly spread, and ending with the last.
        steps = np.unique(np.ceil(np.arange(1, _SHOWN + 1) * len(forecast) / _SHOWN).astype(int))
        for channel, (row, frames) in enumerate(zip(rows, fields, strict=True)):
            units = labels.units[channel] if labels.units else ""
            name = _heading(Axis(labels.channels[channel], None, units))
            shown = {"Last given": frames[len(given) - 1]}
            shown |= {f"Step {step}": frames[len(given) - 1 + step] for step in steps}
            if is_line:
                image, profiles = row.subplots(1, 2)
                _history(image, frames, len(given), labels)
                _profiles(profiles, shown, labels.space[0], name)
            else:
                _planes(list(row.subplots(1, len(shown), sharey=True)), shown, labels, name)
        _errors(last.subplots(), errors)
        figure.savefig(partial, format=path.suffix.lower().removeprefix("."))


def _history(ax: Axes, frames: np.ndarray, given: int, labels: Labels) -> None:
    time, (space,) = labels.time, labels.space
    last = given - 1 if time.values is None else float(time.values[given - 1])
    times = last + time.step * (np.arange(len(frames)) - given + 1)
    image = ax.pcolormesh(_places(space, frames.shape[1]), times, frames, **_MESH)
    ax.axhline(last + time.step / 2, color="white", linewidth=1)
    ax.set(title="Forecast above the line", xlabel=_heading(space), ylabel=_heading(time))
    ax.figure.colorbar(image, ax=ax)


def _profiles(ax: Axes, shown: dict[str, np.ndarray], space: Axis, name: str) -> None:
    for (label, values), colour in zip(shown.items(), ("0.75", *COLOURS), strict=False):
        width = 3 if colour == "0.75" else 1
        ax.plot(_places(space, len(values)), values, color=colour, linewidth=width, label=label)
    ax.set(xlabel=_heading(space), ylabel=name, xmargin=0)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, handlelength=1)


def _planes(axes: list[Axes], shown: dict[str, np.ndarray], labels: Labels, name: str) -> None:
    planes = np.ma.masked_invalid(list(shown.values()))
    x, y = map(_places, labels.space, planes.shape[1:])
    for ax, title, plane in zip(axes, shown, planes, strict=True):
        image = ax.pcolormesh(x, y, plane.T, vmin=planes.min(), vmax=planes.max(), **_MESH)
        ax.set(title=title, xlabel=_heading(labels.space[0]))
        ax.set_box_aspect(float(np.clip(np.ptp(y) / np.ptp(x), 0.5, 1.2)))
    axes[0].set_ylabel(_heading(labels.space[1]))
    ax.figure.colorbar(image, ax=axes, label=name, shrink=0.8, pad=0.02)


def _errors(ax: Axes, errors: Errors) -> None:
    steps = np.arange(1, len(errors.bound) + 1)
    for label, shares, style in ("Estimated error", errors[0], "-"), ("90% bound", errors[1], "--"):
        is_drawn = np.isfinite(shares) & (shares > 0)
        if np.isinf(shares).any():
            label += f"\n(none from step {np.isinf(shares).argmax() + 1})"
        percent = np.where(is_drawn, 100 * shares, np.nan)
        ax.plot(steps, percent, style, color=COLOURS[0], marker=".", markersize=3, label=label)
    ax.set_yscale("log")
    ax.set(xlabel="Steps ahead", ylabel="Error (%)", xlim=(0.5, len(steps) + 0.5))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    low, high = ax.dataLim.intervaly
    if low <= high:  # between powers of ten, so that there are always ticks
        ax.set_ylim(10 ** np.floor(np.log10(0.99 * low)), 10 ** np.ceil(np.log10(1.01 * high)))
    else:
        ax.set_ylim(1, 100)
    ax.yaxis.set_major_formatter(lambda value, _: number(value, 6))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _places(axis: Axis, count: int) -> np.ndarray:
    return np.arange(count) if axis.values is None else axis.values.astype(np.float64)


def _heading(axis: Axis) -> str:
    units = axis.attributes.get("units", "")
    units = units.replace(" since ", " since\n") if " since " in units else axis.units
    return f"{axis.name} ({units})" if units else axis.name


def _wrapped(equation: str) -> str:
    """Lines are broken only before a term's sign."""
    lines = (re.sub(r" (?![-+−] )", "\xa0", line) for line in equation.splitlines())
    wrapper = textwrap.TextWrapper(_LETTERS, subsequent_indent=" " * 8, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines)).replace("\xa0", " ")
