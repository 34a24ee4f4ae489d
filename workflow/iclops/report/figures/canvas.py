"""What all figures share: the style, panels, curves over seeds, and saving."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, NullFormatter, NullLocator

from iclops.common.weights import Arrays
from iclops.report.wording import LABELS, METHODS, SCALES

COLOURS = sns.color_palette("colorblind")
_MARKERS = "osD^vP*X<>"

sns.set_theme("paper", "whitegrid", "colorblind", font="DejaVu Sans")
# Users' names are text, never TeX. Fonts are embedded in the form that publishers ask for.
mpl.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "legend.fontsize": 7.5})


class Drawing(NamedTuple):
    name: str
    figure: Figure
    caption: str


@dataclass(frozen=True)
class Results:
    metrics: pd.DataFrame
    sweeps: list[str]
    shifts: dict[str, dict[str, Any]]
    """The changes that each shift makes, by section."""
    example: Arrays
    titles: list[str]
    columns: list[str]
    """The names of a table's columns, if it has any."""


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (3.6, 2.9), **options: Any
) -> tuple[Figure, np.ndarray]:
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def point_names(rows: pd.DataFrame, sweeps: Sequence[str]) -> pd.Series:
    """Each row's sweep point in a few words."""
    short = {"train_prompt_length": "n", "train_tasks": "N"}
    parts = [short.get(c, c.partition("_")[2]) + " = " + rows[c].astype(str) for c in sweeps]
    return parts[0].str.cat(parts[1:], sep=", ") if parts else pd.Series("", rows.index)


def curves(ax: Axes, rows: pd.DataFrame, x: str, names: pd.Series, **line: Any) -> None:
    """A line through the means over seeds for each name, within a band from least to greatest."""
    metric, own = rows.metric.iloc[0], cycle((6, 8, 3))  # the styles that no usual method has
    values = rows.value * SCALES.get(metric, 1)
    for index, (name, part) in enumerate(values.groupby(names, sort=False)):
        curve = part.groupby(rows[x]).agg(["mean", "min", "max"])
        spare = next(own) if "transformer" in set(names) and name not in METHODS else index
        style = METHODS.get(name, spare) % len(COLOURS)
        dashes = "-" if name in ("transformer", "in domain") or index == 0 else "--"
        # The space keeps a name that starts with an underscore in the legend.
        look: dict[str, Any] = {"color": COLOURS[style], "marker": _MARKERS[style], "markersize": 4}
        look |= {"linestyle": dashes, "label": f" {name}"} | line
        ax.plot(curve.index, curve["mean"], **look)
        ax.fill_between(
            curve.index, curve["min"], curve["max"], color=look["color"], alpha=0.2, lw=0
        )
    norm = {"h1": " (H¹)", "l2": " (L²)"}[rows.norm.iloc[0]] if "relative" in metric else ""
    ax.set(xlabel=LABELS.get(x, x), ylabel=LABELS.get(metric, metric) + norm)
    ticks = np.unique(rows[x])
    if ticks[0] > 0:
        ax.set_xscale("log")
    if len(ticks) <= 8:
        ax.xaxis.set_major_locator(FixedLocator(ticks.tolist()))
        ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")


def log_values(ax: Axes) -> None:
    """A logarithmic y axis, unless what is drawn reaches zero."""
    low, high = ax.dataLim.intervaly
    if low <= 0:
        return
    ax.set_yscale("log")
    if high / low < 3:
        ax.yaxis.set_major_locator(mpl.ticker.MaxNLocator(5))
    elif high / low < 100:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())


def reference_slope(ax: Axes, rows: pd.DataFrame, x: str, slope: float) -> None:
    """A guide for the eye, set apart from the data: only its slope means anything."""
    curve = rows.groupby(x).value.mean()
    if len(curve) > 1 and curve.iloc[0] > 0:
        ends = curve.index.to_numpy(float)[[0, -1]]
        guide = 0.6 * curve.iloc[0] * (ends / ends[0]) ** slope
        ax.plot(ends, guide, ":", color="black", label=f"slope {slope:g}".replace("-", "−"))


def finish(axes: Iterable[Axes], legends: Iterable[Axes] | None = None) -> None:
    axes = list(axes)
    for ax in axes:
        log_values(ax)
    for ax in axes if legends is None else legends:
        ax.legend(
            ncols=1 + len(ax.lines) // 7, framealpha=0.7, labelspacing=0.25, columnspacing=0.8
        )


def save_all(folder: Path, drawings: Iterable[Drawing]) -> None:
    captions = {}
    for name, figure, caption in drawings:
        figure.savefig(folder / f"{name}.png", dpi=170)
        figure.set_layout_engine("none")  # laid out already, and that is half the cost
        figure.savefig(folder / f"{name}.pdf", dpi=170, metadata={"CreationDate": None})
        captions[name] = caption
    (folder / "captions.json").write_text(json.dumps(captions))
