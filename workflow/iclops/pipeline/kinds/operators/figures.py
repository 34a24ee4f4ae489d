"""The figures of an operators experiment."""

from itertools import product

from iclops.pipeline.kinds.operators.pictures import prediction_figure, rollout_figure
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import MOST_PANELS, methods_figure, sweep_figure
from iclops.report.figures.curves import curves, names_by, some_of
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select
from iclops.report.tables import shown

_LEAST = 1e-4  # the yardstick is exact on some types, and would flatten all the other methods


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    if name == "methods":
        shifts = list(results.metrics["shift"].unique())
        return methods_figure(results, ["relative_error"], shifts, "The errors are one step ahead.")
    own = {
        "prediction": prediction_figure,
        "rollout": rollout_figure,
        "horizon": _horizon,
        "groups": _groups,
    }
    return own[name](results) if name in own else sweep_figure(name, results, "relative_error")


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
    """All methods against a column, with a panel for each sweep point and shift."""
    longest, words = int(results.metrics.test_prompt_length.max()), results.words
    table = shown(results.metrics, results.look)
    table = select(table, metric, method="*", shift="*", test_prompt_length=longest, **where)
    if x == "type":
        numbers = table.group.str.removeprefix("type-").astype(int)
        table = table.assign(type=numbers, value=table.value.clip(lower=_LEAST))
    points = names_by(table, results.sweeps, words)
    cases = list(product(points.unique(), table["shift"].unique()))
    chosen, left_out = some_of(cases, MOST_PANELS, "combinations of settings and shifts")
    canvas = Canvas(results.look, [len(chosen)], across=2 if x == "type" else None)
    (block,) = canvas.blocks
    line = {"linestyle": "none"} if x == "type" else {}
    for ax, (point, shift) in zip(block.axes, chosen, strict=True):
        rows = table[(points == point) & (table["shift"] == shift)]
        curves(block, ax, rows, x, **line)
        ax.set_title(", ".join(filter(None, [point, words.value("shift", shift)])))
    scale_values(block.axes)
    return canvas, f"from prompts of {longest} pairs.{left_out}"
