"""The figures of a transport experiment."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.stats import gaussian_kde

from iclops.pipeline.kinds.transport import pair_figures
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import methods_figure, sweep_figure
from iclops.report.figures.curves import COLOURS, curves, name_of, names_by, rate
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select
from iclops.report.statistics import scaling_fit

_LANDMARKS = 12
_CLOUDS = 4


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    present = set(results.metrics.metric)
    match name:
        case "scaling":
            return _scaling(results)
        case "gap":
            return _gap(results)
        case "samples":
            return _samples(results)
        case "maps":
            return _maps(results)
        case "pairs":
            return pair_figures.pairs(results, _whose(results))
        case "benchmark":
            return pair_figures.benchmark(results)
        case "methods":
            metrics, shifts = _compared(results.metrics)
            remark = "A two-sample accuracy of 0.5 is ideal, and an MMD² of 0."
            if "label_accuracy" in metrics:
                remark += " Only the tests with labels are drawn; the tables have them all."
            return methods_figure(results, metrics, shifts, remark)
    return sweep_figure(name, results, "l2_uvp" if "l2_uvp" in present else "mmd2")


def _compared(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The metrics and shifts of the figure `methods`. Shifts with labels displace the others."""
    if len(labelled := table["shift"][table.metric == "label_accuracy"].unique()):
        return ["label_accuracy", "mmd2", "c2st"], list(labelled)
    shifts = table["shift"].unique()
    counts = table.groupby("metric")["shift"].nunique()
    metrics = ["l2_uvp", "mmd2", "c2st", "class_fidelity"]
    return [metric for metric in metrics if counts.get(metric) == len(shifts)], list(shifts)


def _scaling(results: Results) -> Drawing:
    table, x = results.metrics, "train_prompt_length"
    longest = table.test_prompt_length.max()
    others = [column for column in results.sweeps if column != x]
    canvas = Canvas(results.look, [2, 2], aspect=0.62)
    above, below = canvas.blocks
    for top, bottom, metric in zip(
        above.axes, below.axes, ("excess_loss", "map_error"), strict=True
    ):
        rows = select(table, metric, test_prompt_length=longest)
        curves(above, top, rows, x, others)
        fits = []
        for _, part in rows.groupby(names_by(rows, others, above.words), sort=False):
            if len(means := part.groupby(x).value.mean()) > 3:
                fitted, r2 = scaling_fit(means.index.to_numpy(float), means.to_numpy())
                (above.legend["a/√n + b/n + c"],) = top.plot(means.index, fitted, "k:", lw=1)
                fits.append(f"{r2:.2f}")
        top.set_title(f"m = {longest:,}" + (f"; R² of the mean {', '.join(fits)}" if fits else ""))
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
    longest = results.metrics.test_prompt_length.max()
    rows = select(results.metrics, "generalisation_gap", test_prompt_length=longest)
    lines = [column for column in results.sweeps if column != "train_tasks"]
    rate(block, block.axes[0], rows, "train_tasks", lines, None)
    scale_values(block.axes)
    caption = f"The gap in MMD² between new tasks and training tasks, on prompts of {longest:,}."
    return canvas.drawing("gap", caption)


def _whose(results: Results) -> str:
    point = name_of(results.models[0][0], results.words)
    return f"The model is the first seed's{f', at {point}' if point else ''}."


def _maps(results: Results) -> Drawing:
    example = results.example
    canvas = Canvas(results.look, [len(results.titles)], aspect=1.0, narrowest=1.5)
    (block,) = canvas.blocks
    for index, (ax, title) in enumerate(zip(block.axes, results.titles, strict=True)):
        if index:
            ax.sharex(block.axes[0])
            ax.sharey(block.axes[0])
        query, generated, reference = (
            example[k][index] for k in ("query", "generated", "reference")
        )
        if query.shape[1] == 1:
            for points, colour in ((reference, COLOURS[3]), (generated, COLOURS[0])):
                ax.hist(points, 30, density=True, histtype="step", color=colour)
            ax.set(xlabel=(results.columns or ["x"])[0], ylabel="Density")
        else:
            _contours(ax, reference, COLOURS[3], "dashed")
            _contours(ax, generated, COLOURS[0], "solid")
            paths = np.stack([query[:_LANDMARKS], generated[:_LANDMARKS]])
            ax.plot(paths[..., 0], paths[..., 1], "k-o", lw=0.7, ms=2.5, markevery=[1])
            first, second, *_ = results.columns or ("x₁", "x₂")
            ax.set(xlabel=first, ylabel=second)
        ax.set_title(f"Test task {index + 1}" if title == "all" else title)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(3))
            axis.set_major_formatter(lambda value, _: number(value, 9))
    block.legend["Generated"] = Line2D([], [], color=COLOURS[0])
    block.legend["Target"] = Line2D([], [], color=COLOURS[3], linestyle="--")
    caption = (
        "Densities of generated and target samples, from the longest prompt. Black segments join "
        "source points to their images (dots). Beyond two dimensions, the first two are shown."
    )
    return canvas.drawing("maps", f"{caption} {_whose(results)}")


def _contours(ax: Axes, points: np.ndarray, colour: tuple[float, ...], style: str) -> None:
    """The lines that hold 30%, 60% and 90% of a kernel density estimate."""
    margin = 0.2 * np.ptp(points, axis=0)
    grid = np.meshgrid(*np.linspace(points.min(0) - margin, points.max(0) + margin, 60).T)
    try:
        density = gaussian_kde(points.T)
        levels = np.unique(np.quantile(density(points.T), [0.1, 0.4, 0.7]))
    except (np.linalg.LinAlgError, ValueError):  # too few points, or all on a line
        ax.plot(*points.T, ".", color=colour)
        return
    values = density(np.reshape(grid, (2, -1))).reshape(grid[0].shape)
    ax.contour(*grid, values, levels, colors=[colour], linestyles=style, linewidths=1.1)


def _samples(results: Results) -> Drawing:
    if clouds := "clouds" in results.example:
        decoded = results.example["clouds"][:, : 1 + _CLOUDS, :, :3]
        decoded = decoded - decoded.mean(axis=(0, 1, 2))
    else:
        decoded = results.example["images"]
    count, height = decoded.shape[:2]
    canvas = Canvas(results.look, [count], aspect=0.9 * height, narrowest=0.6)
    for ax, title, samples in zip(canvas.blocks[0].axes, results.titles, decoded, strict=True):
        (_cloud_column if clouds else _image_column)(ax, samples, decoded.min(), decoded.max())
        ax.set_title(title.replace(" (held out)", "\n(unseen)").replace("_", " "))
        ax.set_axis_off()
    caption = (
        "Each column is one prompted class. Above the line is a sample of the prompt, after the "
        "autoencoder. Below it are the first samples that the model generated, not picked."
    )
    return canvas.drawing("samples", f"{caption} {_whose(results)}")


def _image_column(ax: Axes, images: np.ndarray, low: float, high: float) -> None:
    column = (np.concatenate(images) - low) / ((high - low) or 1)
    ax.imshow(column[..., 0] if column.shape[2:] == (2,) else column, "gray_r", vmin=0, vmax=1)
    ax.axhline(images.shape[1] - 0.5, color=COLOURS[3])


def _cloud_column(ax: Axes, clouds: np.ndarray, low: float, high: float) -> None:
    """Seen from above and to one side, and coloured by height."""
    x, y, z = np.pad(
        clouds / max(high, -low), [(0, 0), (0, 0), (0, 3 - clouds.shape[2])]
    ).transpose(2, 0, 1)
    if clouds.shape[2] == 3:
        x, y = 0.8 * x + 0.6 * y, 0.92 * z + 0.4 * (0.8 * y - 0.6 * x)
    ax.scatter(
        x, y - 2.2 * np.arange(len(clouds))[:, None], 1.5, z, cmap="viridis", lw=0, rasterized=True
    )
    ax.axhline(-1.1, color=COLOURS[3])
    ax.set(xlim=(-1.1, 1.1), ylim=(1.1 - 2.2 * len(clouds), 1.1), aspect="equal")
