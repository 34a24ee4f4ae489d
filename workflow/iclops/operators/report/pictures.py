"""Pictures of single tasks of an operators experiment, as its first model answers them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from iclops.core.weights import Arrays, section
from iclops.report.figures.canvas import Block, Canvas, Drawing, Results
from iclops.report.figures.curves import COLOURS
from iclops.report.numbers import number

_MOST_PAIRS = 5
_SOURCE = "Each row is the first test task of its kind, and shows the first channel."


def prediction(results: Results) -> Drawing:
    examples = list(_examples(results))
    is_line = examples[0][1]["truth"].ndim == 2
    columns = 3 if is_line else 5
    canvas = Canvas(
        results.look,
        [columns * len(examples)],
        aspect=0.7 if is_line else 1,
        narrowest=0.4,
        across=columns,
    )
    (block,) = canvas.blocks
    for row, (title, example) in enumerate(examples):
        axes = block.axes[row * columns : (row + 1) * columns]
        (_lines if is_line else _images)(block, axes, example)
        axes[0].set_ylabel(title)
    shown = f"up to {_MOST_PAIRS} of a prompt's pairs" if is_line else "a prompt's last pair"
    caption = f"From the left: {shown}, and the model's prediction for a query beside the truth."
    return canvas.drawing("prediction", f"{caption} {_SOURCE}")


def rollout(results: Results) -> Drawing:
    examples = list(_examples(results))
    canvas = Canvas(results.look, [3 * len(examples)], aspect=0.6, narrowest=0.6, across=3)
    (block,) = canvas.blocks
    is_line = examples[0][1]["truth"].ndim == 2
    for row, (title, example) in enumerate(examples):
        axes = block.axes[3 * row : 3 * row + 3]
        # A 2-D grid is cut along its middle.
        truth, prediction = (
            frames if is_line else frames[:, :, frames.shape[2] // 2]
            for frames in (example["truth"], example["prediction"])
        )
        error, steps = prediction - truth, len(truth)
        box: dict[str, Any] = {
            "origin": "lower",
            "aspect": "auto",
            "extent": (0, truth.shape[1], 0.5, steps + 0.5),
        }
        for ax, name, values in zip(
            axes, ("Truth", "Prediction"), (truth, prediction), strict=False
        ):
            image = ax.imshow(values, vmin=truth.min(), vmax=truth.max(), cmap="viridis", **box)
            ax.set_title(f"{name}: {title}")
        block.area.colorbar(image, ax=axes[1])
        reach = np.abs(error).max(initial=0, where=np.isfinite(error))
        block.area.colorbar(
            axes[2].imshow(error, vmin=-reach, vmax=reach, cmap="RdBu_r", **box), ax=axes[2]
        )
        axes[2].set_title("Prediction − truth")
        for ax in axes:
            ax.grid(False)
            ax.set_yticks(sorted({1, (steps + 1) // 2, steps}))
            ax.set(ylabel="Steps ahead", xlabel="Grid point" if row == len(examples) - 1 else "")
    cut = "" if is_line else " The grid is cut along x, at the middle of y."
    return canvas.drawing("rollout", f"A rollout in space and time, with its error. {_SOURCE}{cut}")


def _examples(results: Results) -> Iterator[tuple[str, Arrays]]:
    for place, title in enumerate(results.titles):
        group, _, shift = title.partition(" ")
        title = results.words.value("shift", shift)
        if group != "all":
            title = group if shift == "none" else f"{title}, {group}"
        yield title, {name: a[..., 0] for name, a in section(str(place), results.example).items()}


def _error(example: Arrays) -> str:
    truth = example["truth"][0].astype(np.float64)
    error = np.linalg.norm(example["prediction"][0] - truth) / np.linalg.norm(truth)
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
    for places, panels in (((0, 2), given), ((1, 3, 4), sought)):
        low, high = np.nanmin(list(panels.values())), np.nanmax(list(panels.values()))
        for place, (title, values) in zip(places, panels.items(), strict=True):
            axes[place].imshow(values.T, vmin=low, vmax=high, cmap="viridis", origin="lower")
            axes[place].set(title=title, xticks=[], yticks=[])
