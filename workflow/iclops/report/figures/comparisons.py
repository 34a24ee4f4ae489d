"""The figures that every kind has: its methods by prompt length, and by a swept setting."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import curves, names_by, no_prompt_lines, some_of
from iclops.report.figures.ticks import scale_values
from iclops.report.glossary import SHARES
from iclops.report.numbers import number
from iclops.report.selection import at_length, select, sweep_of
from iclops.report.tables import shown
from iclops.report.wording import Words, sweep_figure_name

_MOST_PANELS = 12


class Case(NamedTuple):
    """One combination of settings under one shift, both in words, and its rows of the metrics."""

    settings: str
    shift: str
    rows: pd.DataFrame

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [self.settings, self.shift]))


def cases_of(
    table: pd.DataFrame, columns: Sequence[str], shifts: Iterable[str], words: Words
) -> tuple[list[Case], str]:
    """Split a table into panels by these columns and shifts. Also say if any is left out."""
    names = names_by(table, columns, words)
    pairs = list(product(names.unique(), shifts))
    chosen, left_out = some_of(pairs, _MOST_PANELS, "combinations of settings and shifts")
    cases = [
        Case(name, words.value("shift", shift), table[(names == name) & (table["shift"] == shift)])
        for name, shift in chosen
    ]
    return cases, left_out


def methods_figure(
    results: Results, metrics: Sequence[str], shifts: Sequence[str], remark: str
) -> Drawing:
    """Each sweep point and shift gets a panel for each metric, or if too many, for the first."""
    table = shown(results.metrics, results.look)
    columns = [column for column in results.sweeps if column not in results.lines.by]
    cases, left_out = cases_of(table, columns, shifts, results.words)
    if len(cases) * len(metrics) > _MOST_PANELS:
        metrics = metrics[:1]
    more = any(case.rows.test_prompt_length.nunique() > 1 for case in cases)
    canvas = Canvas(
        results.look,
        [len(cases) * len(metrics)],
        aspect=0.78 if more else 1.05,
        across=len(metrics) if metrics[1:] else None,
        lines=results.lines,
    )
    (block,) = canvas.blocks
    for ax, (case, metric) in zip(block.axes, product(cases, metrics), strict=True):
        rows = select(case.rows, metric, method="*", shift="*")
        curves(block, ax, rows, "test_prompt_length" if more else "method")
        parts = [case.settings, case.shift if shifts[1:] else "", _length_of(case.rows)]
        ax.set_title(", ".join(filter(None, parts)))
    for index, metric in enumerate(metrics):
        _scale_panels(block.axes[index :: len(metrics)], linear=metric in SHARES)
    return canvas.drawing("methods", f"The methods on the same prompts.{left_out} {remark}")


def _scale_panels(axes: Sequence[Axes], linear: bool = False) -> None:
    """One axis makes panels easy to compare, unless it would flatten some of them."""
    lows = [ax.dataLim.y0 for ax in axes]
    for group in [[ax] for ax in axes] if 0 < 100 * min(lows) < max(lows) else [axes]:
        scale_values(group, linear)


def _length_of(rows: pd.DataFrame) -> str:
    """The test length in words, if there is just one."""
    lengths = rows.test_prompt_length.unique()
    return f"m = {number(lengths[0], 9)}" if len(lengths) == 1 else ""


def sweep_figure(name: str, results: Results, metric: str, shortest: bool = False) -> Drawing:
    """Draw the metric against the setting in this name, on the longest or shortest prompts."""
    table, words = shown(results.metrics, results.look), results.words
    swept = [*results.sweeps, *(column for column in table if column.startswith("shift_"))]
    (column,) = [each for each in swept if sweep_figure_name(each) == name]
    table = at_length(table[table[column].notna()], "min" if shortest else "max")
    rows = select(table, metric, method="*", shift="*")
    if column.startswith("shift_"):  # the shifts of one sweep share a panel
        rows = rows.assign(shift=sweep_of(rows["shift"]))
    else:
        swept = results.sweeps
    others = [other for other in swept if other != column and rows[other].nunique(dropna=False) > 1]
    caption = (
        f"{words.metric(metric)} against the swept setting, on the "
        f"{'shortest' if shortest else 'longest'} test prompts."
    )
    ignoring = rows[(rows.method == "no_prompt") & bool(others)]
    if others:
        rows = rows[rows.method == (method := rows.method.iloc[0])]
        caption += f" The method is: {words.value('method', method)}."
    shifts, left_out = some_of(list(rows["shift"].unique()), _MOST_PANELS, "shifts")
    canvas = Canvas(results.look, [len(shifts)], lines=results.lines)
    (block,) = canvas.blocks
    for ax, shift in zip(block.axes, shifts, strict=True):
        curves(block, ax, rows[rows["shift"] == shift], column, others or ["method"])
        no_prompt_lines(block, ax, ignoring[ignoring["shift"] == shift], column, others)
        where = [words.value("shift", shift)] if shifts[1:] else []
        ax.set_title(", ".join(filter(None, [*where, _length_of(rows)])))
    _scale_panels(block.axes)
    return canvas.drawing(name, caption + left_out)
