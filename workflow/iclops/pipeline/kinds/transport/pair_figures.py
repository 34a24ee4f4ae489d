"""The figures that only an experiment with a two-sided model has."""

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import COLOURS, curves, names_by
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select
from iclops.report.tables import shown

PUBLISHED = {
    "linear map": {2: 14.1, 4: 14.9, 8: 27.3, 16: 41.6, 32: 55.3, 64: 63.9, 128: 63.6},
    "MM-B": {2: 0.1, 4: 0.7, 8: 3.1, 16: 6.4, 32: 12.0, 64: 13.9, 128: 19.0},
    "best solver": {2: 0.1, 4: 0.3, 8: 0.7, 16: 1.4, 32: 2.8, 64: 3.2, 128: 2.0},
}
"""L²-UVP by dimension, as Korotin et al. report it on their benchmark."""
_SIDES = {"target": COLOURS[3], "source": COLOURS[7], "moved": COLOURS[0]}


def pairs(results: Results, whose: str) -> Drawing:
    count = len(results.titles)
    canvas = Canvas(results.look, [count, count], aspect=0.95, narrowest=1.5)
    for block, side in zip(canvas.blocks, ("source", "moved"), strict=True):
        for place, (ax, title) in enumerate(zip(block.axes, results.titles, strict=True)):
            points = {name: results.example[f"{place}.{name}"] for name in _SIDES}
            for name in ("target", side):
                if points[name].shape[1] == 1:
                    ax.hist(points[name], 30, density=True, histtype="step", color=_SIDES[name])
                else:
                    x, y = points[name].T
                    ax.scatter(x, y, 2, color=_SIDES[name], lw=0, rasterized=True)
                block.legend[name.capitalize()] = Line2D([], [], color=_SIDES[name])
            # Both rows have the same axes, which leave out the farthest outliers.
            low, high = np.quantile(np.concatenate([*points.values()]), [0.003, 0.997], axis=0)
            margin = np.where(high > low, 0.08 * (high - low), 1)
            limits = zip(low - margin, high + margin, strict=True)
            ax.set(**dict(zip(("xlim", "ylim"), limits, strict=False)))
            first, second = results.columns[2 * place : 2 * place + 2]
            ax.set_title(title.replace(" → ", " →\n"))
            ax.set(xlabel=first, ylabel=second if len(low) == 2 else "Density")
            for axis in (ax.xaxis, ax.yaxis):
                axis.set_major_locator(MaxNLocator(3))
                axis.set_major_formatter(lambda value, _: number(value, 9))
    caption = (
        "Above: samples of the source and of the target that the prompt did not hold. Below: the "
        "same source samples after the map, from the longest prompt. Each pair is shown in the two "
        "coordinates in which its sides differ most."
    )
    return canvas.drawing("pairs", f"{caption} {whose}")


def benchmark(results: Results) -> Drawing:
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
