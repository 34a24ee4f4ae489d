"""The two figures that any experiment gets: methods by prompt length, and by a swept setting."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from iclops.report.figures.canvas import Drawing, Results, curves, finish, panels, point_names
from iclops.report.selection import select
from iclops.report.wording import LABELS, sweep_figure_name

MOST_PANELS = 6


def methods_figure(
    results: Results, metrics: Sequence[str], shifts: Sequence[str], remark: str
) -> Drawing:
    """Compare the methods at the last sweep point, with a column a metric and a row a shift."""
    table = results.metrics
    points = point_names(table, results.sweeps)
    table = table[points == points.iloc[-1]]
    figure, axes = panels(len(shifts), len(metrics), (3.6, 2.9) if metrics[1:] else (5.0, 3.1))
    for row, shift in zip(axes, shifts, strict=True):
        for ax, metric in zip(row, metrics, strict=True):
            rows = select(table, metric, method="*", shift=shift)
            curves(ax, rows, "test_prompt_length", rows.method)
            ax.set_title("in domain" if shift == "none" else shift)
            if metric == "mmd2":  # unbiased, so the floor lies about zero
                ax.set_yscale("symlog", linthresh=0.1, linscale=0.5)
                ax.set_ylim(min(0, ax.dataLim.y0) - 0.03, 1.5 * max(0.1, ax.dataLim.y1))
                ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
            elif metric not in ("c2st", "class_fidelity"):
                finish([ax], [])
    if table.test_prompt_length.nunique() > 1:
        named = {line.get_label(): line for ax in axes[0] for line in ax.lines}
        figure.legend(list(named.values()), list(named), loc="outside right center", frameon=False)
    else:
        for ax in axes.ravel():
            _side_by_side(ax)
    where = f" at {points.iloc[-1]}" if results.sweeps else ""
    return Drawing("methods", figure, f"Every method on the same prompts{where}. {remark}")


def _side_by_side(ax: Axes) -> None:
    """At a single prompt length, give each method's point and range its own place on the axis."""
    ax.set_xlabel(f"Method, on prompts of {ax.dataLim.x0:g}")
    ax.set_xscale("linear")
    for place, (line, band) in enumerate(zip(list(ax.lines), list(ax.collections), strict=True)):
        heights = np.asarray(band.get_paths()[0].vertices)[:, 1]
        line.set_xdata([place])
        band.remove()
        ax.vlines(place, heights.min(), heights.max(), color=line.get_color())
    names = [str(line.get_label()) for line in ax.lines]
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(names) - 0.5)


def sweep_figure(name: str, results: Results, metric: str) -> Drawing:
    """Draw the metric against the swept setting in this name, on the longest test prompts."""
    (column,) = [each for each in results.sweeps if sweep_figure_name(each) == name]
    table = results.metrics
    length = table.test_prompt_length.max()
    shifts = list(table["shift"].unique())[:MOST_PANELS]
    others = [other for other in results.sweeps if other != column]
    figure, axes = panels(1, len(shifts), (4.2, 3.0) if len(shifts) == 1 else (3.3, 2.9))
    for ax, shift in zip(axes[0], shifts, strict=True):
        rows = select(table, metric, method="*", shift=shift, test_prompt_length=length)
        if others:
            rows = rows[rows.method == "transformer"]
        names: pd.Series = point_names(rows, others) if others else rows.method
        curves(ax, rows, column, names)
        ax.set_title("in domain" if shift == "none" else shift)
    finish(axes[0], axes[0, :1])
    caption = f"{LABELS.get(metric, metric)} against {column}, on test prompts of length {length}."
    return Drawing(name, figure, caption)
