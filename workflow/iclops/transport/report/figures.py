"""The figures of a transport experiment. Those of single tasks are in `pictures.py`."""

import pandas as pd

from iclops.report.describing import either
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import methods_figure, sweep_figure
from iclops.report.figures.curves import curves, names_by, rate
from iclops.report.figures.ticks import scale_values
from iclops.report.selection import at_length, select
from iclops.report.statistics import scaling_fit
from iclops.report.tables import shown
from iclops.transport.report import pictures

PUBLISHED = {
    "linear map": {2: 14.1, 4: 14.9, 8: 27.3, 16: 41.6, 32: 55.3, 64: 63.9, 128: 63.6},
    "MM-B": {2: 0.1, 4: 0.7, 8: 3.1, 16: 6.4, 32: 12.0, 64: 13.9, 128: 19.0},
    "best solver": {2: 0.1, 4: 0.3, 8: 0.7, 16: 1.4, 32: 2.8, 64: 3.2, 128: 2.0},
}
"""L²-UVP by dimension, as Korotin et al. report it on their benchmark."""


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    figures = {
        "methods": _methods,
        "scaling": _scaling,
        "gap": _gap,
        "benchmark": _benchmark,
        "maps": pictures.maps,
        "samples": pictures.samples,
        "pairs": pictures.pairs,
    }
    if name in figures:
        return figures[name](results)
    map_is_known = "l2_uvp" in set(results.metrics.metric.unique())
    return sweep_figure(name, results, "l2_uvp" if map_is_known else "mmd2")


def _methods(results: Results) -> Drawing:
    metrics, shifts = _compared(results.metrics)
    remark = "An MMD² of 0 is ideal" + ", and a two-sample accuracy of 0.5" * ("c2st" in metrics)
    remark += "."
    if "label_accuracy" in metrics:
        remark += " Only the tests with labels are drawn; the tables have them all."
    return methods_figure(results, metrics, shifts, remark)


def _compared(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The metrics and shifts of the figure `methods`. Shifts with labels displace the others."""
    if len(labelled := table["shift"][table.metric == "label_accuracy"].unique()):
        scored = set(table.metric.unique())
        return [m for m in ("label_accuracy", "class_gap", "mmd2") if m in scored], list(labelled)
    shifts = table["shift"].unique()
    counts = table.groupby("metric")["shift"].nunique()
    metrics = ["l2_uvp", "mmd2", "c2st", "class_fidelity"]
    return [metric for metric in metrics if counts.get(metric) == len(shifts)], list(shifts)


def _at_longest(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    rows = at_length(table, "max")
    return rows, either(f"{length:,}" for length in rows.test_prompt_length.unique())


def _scaling(results: Results) -> Drawing:
    table, x = results.metrics, "train_prompt_length"
    longest, lengths = _at_longest(table)
    others = [column for column in results.sweeps if column != x]
    canvas = Canvas(results.look, [2, 2], aspect=0.62)
    above, below = canvas.blocks
    for top, bottom, metric in zip(
        above.axes, below.axes, ("excess_loss", "map_error"), strict=True
    ):
        rows = select(longest, metric)
        curves(above, top, rows, x, others)
        fits = []
        for _, part in rows.groupby(names_by(rows, others, above.words), sort=False):
            if len(means := part.groupby(x).value.mean()) > 3:
                fitted, r2 = scaling_fit(means.index.to_numpy(float), means.to_numpy())
                (above.legend["a/√n + b/n + c"],) = top.plot(means.index, fitted, "k:", lw=1)
                fits.append(f"{r2:.2f}")
        top.set_title(f"m = {lengths}" + (f"; R² of the mean {', '.join(fits)}" if fits else ""))
        rate(below, bottom, select(table, metric), "test_prompt_length", results.sweeps, -1)
        for ax in (top, bottom):
            scale_values([ax])
    caption = (
        "Above: against the training length, with the law a/√n + b/n + c fitted to the mean over "
        "seeds. Below: against the test length."
    )
    return canvas.drawing("scaling", caption)


def _gap(results: Results) -> Drawing:
    canvas = Canvas(results.look, [1])
    (block,) = canvas.blocks
    longest, lengths = _at_longest(results.metrics)
    rows = select(longest, "generalisation_gap")
    lines = [column for column in results.sweeps if column != "train_tasks"]
    rate(block, block.axes[0], rows, "train_tasks", lines, None)
    scale_values(block.axes)
    caption = f"The gap in MMD² between new tasks and training tasks, on prompts of {lengths}."
    return canvas.drawing("gap", caption)


def _benchmark(results: Results) -> Drawing:
    """The shifts that are pairs of the Wasserstein-2 benchmark, by dimension."""
    found = zip(["none", *results.shifts], results.example["benchmark_dimensions"], strict=True)
    dimensions = {shift: int(dim) for shift, dim in found if dim}
    table = shown(results.metrics, results.look)
    rows = select(table, "l2_uvp", method="*", shift="*")
    rows = rows.assign(tasks_dim=rows["shift"].map(dimensions)).dropna(subset="tasks_dim")
    points = names_by(rows, results.sweeps, results.words)
    rows = rows[(points == points.iloc[0]) & (rows.method != "no_prompt")]
    lengths = sorted({rows.test_prompt_length.min(), rows.test_prompt_length.max()})
    canvas = Canvas(results.look, [len(lengths)])
    (block,) = canvas.blocks
    dims = sorted(set(dimensions.values()))
    for ax, length in zip(block.axes, lengths, strict=True):
        curves(block, ax, rows[rows.test_prompt_length == length], "tasks_dim")
        for (name, errors), marker in zip(PUBLISHED.items(), "x+1", strict=True):
            (block.legend[f"Published: {name}"],) = ax.plot(
                dims, [errors[dim] for dim in dims], f"k:{marker}", lw=0.7, ms=4
            )
        ax.set_title(", ".join(filter(None, [points.iloc[0], f"m = {length:,}"])))
    scale_values(block.axes)
    caption = (
        "The error on the Wasserstein-2 benchmark, from m samples a side. The published solvers "
        "(Korotin et al.) are no like-for-like comparison: each trains on the one pair, with "
        "unlimited samples."
    )
    return canvas.drawing("benchmark", caption)
