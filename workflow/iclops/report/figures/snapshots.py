"""The test error along a training."""

from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import cases_of
from iclops.report.figures.curves import curves
from iclops.report.figures.ticks import scale_values
from iclops.report.selection import at_length, leading_metric, select
from iclops.report.tables import shown


def step_figure(results: Results) -> Drawing:
    """`results.metrics` has the snapshots' rows too. A panel has one model under one shift."""
    table = shown(results.metrics, results.look)
    rows = at_length(select(table, leading_metric(table), method="*", shift="*", step="*"), "max")
    shifts = rows["shift"].unique()
    cases, left_out = cases_of(rows, results.sweeps, shifts, results.words)
    canvas = Canvas(results.look, [len(cases)], across=len(shifts) if len(shifts) > 1 else None)
    (block,) = canvas.blocks
    for ax, case in zip(block.axes, cases, strict=True):
        trained = case.rows[case.rows.method == "transformer"]
        others = case.rows.drop(trained.index).drop(columns="step")
        curves(block, ax, trained, "step")
        levels = others.merge(trained.step.drop_duplicates(), how="cross")
        curves(block, ax, levels, "step")
        ax.set_title(case.title)
    for shift in dict.fromkeys(case.shift for case in cases):
        scale_values([ax for ax, c in zip(block.axes, cases, strict=True) if c.shift == shift])
    caption = "The test error of the snapshots on the longest prompts, beside the other methods."
    return canvas.drawing("by-step", caption + left_out)
