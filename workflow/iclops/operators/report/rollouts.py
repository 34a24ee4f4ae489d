"""Figures of single rollouts. A grid of two axes or three also gets an animation and spectra."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from iclops.operators.report.pictures import FIRST_TASKS, examples_of
from iclops.report.figures.canvas import Block, Canvas, Drawing, Results
from iclops.report.figures.curves import colour_of, name_of
from iclops.report.figures.ticks import scale_values, tick_at_values

_MOST_FIELDS, _MOST_TIMES, _MOST_FRAMES = 4, 5, 40
_ROWS = "Truth", "Prediction", "Error"


class _Field(NamedTuple):
    title: str
    truth: np.ndarray
    """Of shape (steps, grid…), as is the prediction."""
    prediction: np.ndarray

    @property
    def rows(self) -> tuple[np.ndarray, ...]:
        return self.truth, self.prediction, self.prediction - self.truth

    def colours(self, row: int) -> dict[str, Any]:
        """All steps have one scale. A prediction that diverges does not stretch the error's."""
        low, high = np.nanmin(self.truth), np.nanmax(self.truth)
        errors = np.abs(self.rows[2])
        reach = min(errors.max(initial=0, where=np.isfinite(errors)), high - low) or 1
        colours, limits = ("RdBu_r", (-reach, reach)) if row == 2 else ("viridis", (low, high))
        return {"cmap": colours, "clim": limits, "origin": "lower"}

    def show(self, ax: Axes, row: int, step: int) -> AxesImage:
        ax.set(xticks=[], yticks=[])
        return ax.imshow(self.rows[row][step].T, **self.colours(row))


def _fields(results: Results) -> list[_Field]:
    fields = []
    for title, arrays in examples_of(results):
        truth, prediction, count = arrays["truth"], arrays["prediction"], arrays["truth"].shape[-1]
        for channel, name in enumerate(arrays["names"].tolist() or range(1, count + 1)):
            heading = f"{title}: channel {name}" if count > 1 else title
            fields.append(_Field(heading, truth[..., channel], prediction[..., channel]))
    return fields[:_MOST_FIELDS]


def _source(results: Results) -> str:
    model = name_of(results.models[0][0], results.words)
    cut = " The grid is cut at the middle of z." * (results.example["0.truth"].ndim == 5)
    which = f", and the model is {model}" * bool(model)
    return f"Each is the first test task of its kind{which}.{cut}"


def rollout(results: Results) -> Drawing:
    return (_in_space_and_time if results.example["0.truth"].ndim == 3 else _snapshots)(results)


def _in_space_and_time(results: Results) -> Drawing:
    examples = examples_of(results)
    fields = [_Field(title, a["truth"][..., 0], a["prediction"][..., 0]) for title, a in examples]
    canvas = Canvas(results.look, [3 * len(fields)], aspect=0.6, narrowest=0.6, across=3)
    (block,) = canvas.blocks
    for place, ax in enumerate(block.axes):
        field, row = fields[place // 3], place % 3
        steps, points = field.truth.shape
        extent = 0, points, 0.5, steps + 0.5
        image = ax.imshow(field.rows[row], aspect="auto", extent=extent, **field.colours(row))
        if row:
            block.area.colorbar(image, ax=ax)
        ax.grid(False)
        ax.set_title("Prediction − truth" if row == 2 else f"{_ROWS[row]}: {field.title}")
        ax.set(ylabel="Steps ahead", yticks=sorted({1, (steps + 1) // 2, steps}))
        ax.set_xlabel("Grid point" if field is fields[-1] else "")
    return canvas.drawing("rollout", f"A rollout in space and time, with its error. {FIRST_TASKS}")


def _snapshots(results: Results) -> Drawing:
    fields = _fields(results)
    steps = np.unique(np.linspace(0, len(fields[0].truth) - 1, _MOST_TIMES).round().astype(int))
    across = len(steps)
    counts = [3 * across] * len(fields)
    canvas = Canvas(results.look, counts, aspect=0.14 * across, narrowest=0.2, across=across)
    for block, field in zip(canvas.blocks, fields, strict=True):
        block.area.suptitle(field.title, fontsize=results.look.font_size, fontweight="bold")
        for row, name in enumerate(_ROWS):
            axes = block.axes[row * across : (row + 1) * across]
            for ax, step in zip(axes, steps, strict=True):
                image = field.show(ax, row, step)
                ax.set_title(f"Step {step + 1}" * (row == 0))
            axes[0].set_ylabel(name)
            _colour_bar(block, axes[-1], image)
    caption = "A rollout over time. The error is the prediction less the truth."
    return canvas.drawing("rollout", f"{caption} {_source(results)}")


def animation(results: Results) -> Drawing:
    fields = _fields(results)
    canvas = Canvas(results.look, [3 * len(fields)], aspect=0.7, narrowest=0.2, across=3)
    (block,), images = canvas.blocks, []
    for place, ax in enumerate(block.axes):
        field, row = fields[place // 3], place % 3
        images.append((image := field.show(ax, row, 0), field.rows[row]))
        ax.set(title=_ROWS[row] * (place < 3), ylabel=field.title * (row == 0))
        _colour_bar(block, ax, image)
    heading = block.area.suptitle("Step 1", fontsize=results.look.font_size)

    def show(step: int) -> None:
        heading.set_text(f"Step {step + 1}")
        for image, frames in images:
            image.set_data(frames[step].T)

    steps = range(0, count := len(fields[0].truth), -(-count // _MOST_FRAMES))
    drawing = canvas.drawing("animation", f"The same rollouts in motion. {_source(results)}")
    return drawing._replace(frames=[partial(show, step) for step in steps])


def _colour_bar(block: Block, ax: Axes, image: AxesImage) -> None:
    bar = block.area.colorbar(image, cax=ax.inset_axes((1.05, 0, 0.07, 1)))
    bar.ax.tick_params(pad=2)
    bar.ax.locator_params(nbins=3)


def spectra(results: Results) -> Drawing:
    examples = list(examples_of(results))
    canvas = Canvas(results.look, [len(examples)], across=2)
    (block,), first = canvas.blocks, results.models[0][0]
    # The examples are those of the first problem, whose models differ in nothing under `tasks`.
    models = [
        name_of(swept, results.words) or results.words.value("method", "transformer")
        for swept, _ in results.models
        if all(value == first.get(key) for key, value in swept.items() if key.startswith("tasks_"))
    ]
    for ax, (title, arrays) in zip(block.axes, examples, strict=True):
        truth, *others = arrays["spectra"]
        waves, (predictions, errors) = np.arange(1, len(truth) + 1), np.split(np.array(others), 2)
        is_drawn = partial(_within, low=1e-12 * truth.max(), high=1e3 * truth.max())
        (block.legend["Truth"],) = ax.plot(waves, is_drawn(truth), color="0.75", linewidth=3)
        for place, (name, *own) in enumerate(zip(models, predictions, errors, strict=False)):
            colour = colour_of(results.lines.styles.get(name, place))
            (block.legend[name],) = ax.plot(waves, is_drawn(own[0]), color=colour, linewidth=1)
            ax.plot(waves, is_drawn(own[1]), ":", color=colour, linewidth=1)
        ax.set(title=title, xlabel="Waves along the longest side", ylabel="Variance")
        tick_at_values(ax, [*(2**n for n in range(len(waves).bit_length())), len(waves)])
        scale_values([ax])
    block.legend["Its error"] = Line2D([], [], linestyle=":", color="0.3", linewidth=1)
    steps = len(examples[0][1]["truth"])
    return canvas.drawing(
        "spectra",
        f"The first channel's variance in each shell of wavenumbers, at step {steps} of the "
        "forecast. It is the mean of the first four test tasks.",
    )


def _within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.where((values > low) & (values < high), values, np.nan)
