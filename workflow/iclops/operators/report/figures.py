"""The figures of an operators experiment. `pictures.py` and `rollouts.py` draw single tasks."""

from dataclasses import replace

from iclops.operators.report import pictures, rollouts
from iclops.operators.report.findings import is_of_part
from iclops.report.describing import either
from iclops.report.figures.canvas import Canvas, Drawing, Lines, Results
from iclops.report.figures.comparisons import cases_of, methods_figure, sweep_figure
from iclops.report.figures.curves import curves, name_of, styles_of
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import at_length, leading_metric, select
from iclops.report.tables import baselines_once, shown

_DIVERGED = 10  # times the error of answering 0, or the field's mean
_LEAST = 1e-4  # the yardstick is exact on some types, and would flatten all the other methods


def prepared(results: Results) -> Results:
    """Several models share their panels, and each part of a mix gets its own, as a shift does."""
    table, by = results.metrics, ("method", *["model"] * (results.sweeps == ["model"]))
    if (is_part := is_of_part(table)).any():
        table = table[is_part]
        shifts = table["shift"].map(lambda shift: results.words.value("shift", shift))
        table = table.assign(shift=shifts + ": " + table.group, group="all")
    if "model" in by:
        keys = ["method", "shift", "group", "metric", *table.columns.intersection(["horizon"])]
        table = table[table.metric.isin([leading_metric(table), "relative_l1"])]
        table = baselines_once(table, [*keys, "model"], "test_prompt_length").reset_index(drop=True)
    styles = styles_of(shown(table, results.look), by, results.words)
    if "model" in by:  # some figures name a line after its model alone
        for own in ({"model": swept["model"]} for swept, _ in results.models):
            full = name_of({"method": "transformer"} | own, results.words)
            styles[name_of(own, results.words)] = styles.get(full, 0)
    return replace(results, metrics=table, lines=Lines(by, styles, _DIVERGED))


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    figures = {
        "methods": _methods,
        "horizon": _horizon,
        "groups": _groups,
        "prediction": pictures.prediction,
        "rollout": rollouts.rollout,
        "spectra": rollouts.spectra,
        "animation": rollouts.animation,
    }
    if name in figures:
        return figures[name](results)
    return sweep_figure(name, results, leading_metric(results.metrics))


def _methods(results: Results) -> Drawing:
    shifts = list(results.metrics["shift"].unique())
    metric = leading_metric(results.metrics)
    return methods_figure(results, [metric], shifts, "The errors are one step ahead.")


def _horizon(results: Results) -> Drawing:
    canvas, caption = _panels(results, leading_metric(results.metrics), "horizon", horizon="*")
    return canvas.drawing("horizon", f"The error of rollouts, step by step, {caption}")


def _groups(results: Results) -> Drawing:
    canvas, caption = _panels(results, "relative_l1", "type", group="type-*")
    for ax in canvas.blocks[0].axes:
        ax.set_xscale("linear")
        ax.set_xlim(0.5, 14.5)
        ax.set_xticks(range(1, 15), map(str, range(1, 15)))
    cut = f"Errors are cut off at {number(_LEAST)}."
    return canvas.drawing("groups", f"The error on each of ICON's types, {caption} {cut}")


def _panels(results: Results, metric: str, x: str, **where: str) -> tuple[Canvas, str]:
    """Draw all methods against the column `x`, and give the end of the caption too."""
    table = at_length(shown(results.metrics, results.look), "max")
    table = select(table, metric, method="*", shift="*", **where)
    longest = either(map(str, table.test_prompt_length.unique()))
    if x == "type":
        numbers = table.group.str.removeprefix("type-").astype(int)
        table = table.assign(type=numbers, value=table.value.clip(lower=_LEAST))
    columns = [column for column in results.sweeps if column not in results.lines.by]
    cases, left_out = cases_of(table, columns, table["shift"].unique(), results.words)
    across = 2 if x == "type" else None
    canvas = Canvas(results.look, [len(cases)], across=across, lines=results.lines)
    (block,) = canvas.blocks
    line = {"linestyle": "none"} if x == "type" else {}
    for ax, case in zip(block.axes, cases, strict=True):
        curves(block, ax, case.rows, x, **line)
        ax.set_title(case.title)
    scale_values(block.axes)
    return canvas, f"from prompts of {longest} pairs.{left_out}"
