"""The figures of an operators experiment. Those of single tasks are in `pictures.py`."""

from iclops.operators.report import pictures
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import cases_of, methods_figure, sweep_figure
from iclops.report.figures.curves import curves
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select
from iclops.report.tables import shown

_LEAST = 1e-4  # the yardstick is exact on some types, and would flatten all the other methods


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    figures = {
        "methods": _methods,
        "horizon": _horizon,
        "groups": _groups,
        "prediction": pictures.prediction,
        "rollout": pictures.rollout,
    }
    if name in figures:
        return figures[name](results)
    return sweep_figure(name, results, "relative_error")


def _methods(results: Results) -> Drawing:
    shifts = list(results.metrics["shift"].unique())
    return methods_figure(results, ["relative_error"], shifts, "The errors are one step ahead.")


def _horizon(results: Results) -> Drawing:
    canvas, caption = _panels(results, "relative_error", "horizon", horizon="*")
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
    longest = int(results.metrics.test_prompt_length.max())
    table = shown(results.metrics, results.look)
    table = select(table, metric, method="*", shift="*", test_prompt_length=longest, **where)
    if x == "type":
        numbers = table.group.str.removeprefix("type-").astype(int)
        table = table.assign(type=numbers, value=table.value.clip(lower=_LEAST))
    cases, left_out = cases_of(table, results.sweeps, table["shift"].unique(), results.words)
    canvas = Canvas(results.look, [len(cases)], across=2 if x == "type" else None)
    (block,) = canvas.blocks
    line = {"linestyle": "none"} if x == "type" else {}
    for ax, case in zip(block.axes, cases, strict=True):
        curves(block, ax, case.rows, x, **line)
        ax.set_title(case.title)
    scale_values(block.axes)
    return canvas, f"from prompts of {longest} pairs.{left_out}"
