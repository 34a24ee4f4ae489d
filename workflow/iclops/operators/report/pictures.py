"""A picture of single prompts of an operators experiment, as its first model answers them."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from iclops.core.weights import Arrays, section
from iclops.report.figures.canvas import Block, Canvas, Drawing, Results
from iclops.report.figures.style import COLOURS
from iclops.report.numbers import number

_MOST_PAIRS = 5
FIRST_TASKS = "Each row is the first test task of its kind, and shows the first channel."


def prediction(results: Results) -> Drawing:
    examples, is_line = list(examples_of(results)), results.example["0.truth"].ndim == 3
    columns, aspect = (3, 0.7) if is_line else (5, 1)
    counts = [columns * len(examples)]
    canvas = Canvas(results.look, counts, aspect=aspect, narrowest=0.4, across=columns)
    (block,) = canvas.blocks
    for row, (title, arrays) in enumerate(examples):
        example = {name: each[..., 0] for name, each in arrays.items() if each.ndim > 2}
        axes = block.axes[row * columns : (row + 1) * columns]
        (_lines if is_line else _images)(block, axes, example)
        axes[0].set_ylabel(title)
    shown = f"up to {_MOST_PAIRS} of a prompt's pairs" if is_line else "a prompt's last pair"
    caption = f"The panels show {shown}, and the model's prediction for a query beside the truth."
    return canvas.drawing("prediction", f"{caption} {FIRST_TASKS}")


def examples_of(results: Results) -> Iterator[tuple[str, Arrays]]:
    """With their titles. A 3-D grid is cut at the middle of z."""
    for place, title in enumerate(results.titles):
        group, _, shift = title.partition(" ")
        title, arrays = results.words.value("shift", shift), section(str(place), results.example)
        if group != "all":
            title = group if shift == "none" else f"{title}, {group}"
        cuts = {name: a[:, :, :, a.shape[3] // 2] for name, a in arrays.items() if a.ndim == 5}
        yield title, arrays | cuts


def _error(example: Arrays) -> str:
    truth = example["truth"][0].astype(np.float64)
    kept = ~np.isnan(truth)
    error = np.linalg.norm((example["prediction"][0] - truth)[kept]) / np.linalg.norm(truth[kept])
    return f"error {number(100 * error, 2)}%"


def _lines(block: Block, axes: list[Axes], example: Arrays) -> None:
    for ax, name in zip(axes, ("inputs", "outputs"), strict=False):
        for pair, values in enumerate(example[name][-_MOST_PAIRS:]):
            ax.plot(values, color=COLOURS[(1, 2, 4, 8, 9)[pair]], linewidth=0.8)
        ax.set_title(f"The pairs' {name}")
    (block.legend["Query"],) = axes[0].plot(example["query"][0], ":", color="black")
    (block.legend["Truth"],) = axes[2].plot(example["truth"][0], color="0.75", linewidth=3)
    (block.legend["Prediction"],) = axes[2].plot(example["prediction"][0], color=COLOURS[0], lw=1)
    axes[2].set_title(f"Prediction, {_error(example)}")


def _images(block: Block, axes: list[Axes], example: Arrays) -> None:
    """Inputs share one scale of colours, and outputs another."""
    given = {"Pair's input": example["inputs"][-1], "Query": example["query"][0]}
    sought = {"Pair's output": example["outputs"][-1], "Truth": example["truth"][0]}
    sought[f"Prediction, {_error(example)}"] = example["prediction"][0]
    for places, panels in (((0, 1), given), ((2, 3, 4), sought)):
        low, high = np.nanmin(list(panels.values())), np.nanmax(list(panels.values()))
        for place, (title, values) in zip(places, panels.items(), strict=True):
            image = axes[place].imshow(values.T, "viridis", vmin=low, vmax=high, origin="lower")
            axes[place].set(title=title, xticks=[], yticks=[])
        block.area.colorbar(image, ax=axes[places[-1]], shrink=0.8)
