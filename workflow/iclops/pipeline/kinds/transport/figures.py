"""The figures of a transport experiment."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.stats import gaussian_kde

from iclops.report.claims import scaling_fit
from iclops.report.figures.canvas import (
    COLOURS,
    Drawing,
    Results,
    curves,
    finish,
    panels,
    point_names,
    reference_slope,
)
from iclops.report.figures.comparisons import MOST_PANELS, methods_figure, sweep_figure
from iclops.report.selection import select

_LANDMARKS = 12
_CLOUDS = 4


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    present = set(results.metrics.metric)
    match name:
        case "scaling":
            return _scaling(results)
        case "samples":
            return _samples(results)
        case "maps":
            return _maps(results)
        case "methods":
            metrics = [m for m in ("l2_uvp", "mmd2", "c2st", "class_fidelity") if m in present]
            shifts = list(results.metrics["shift"].unique())[:MOST_PANELS]
            remark = (
                "The floor is the score of real samples. A two-sample accuracy of 0.5 is ideal."
            )
            return methods_figure(results, metrics, shifts, remark)
    return sweep_figure(name, results, "l2_uvp" if "l2_uvp" in present else "mmd2")


def _scaling(results: Results) -> Drawing:
    table = results.metrics
    longest = table.test_prompt_length.max()
    figure, axes = panels(2, 2, (3.9, 2.9))
    for (top, bottom), metric in zip(axes.T, ("excess_loss", "map_error"), strict=True):
        rows = select(table, metric, test_prompt_length=longest)
        curves(top, rows, "train_prompt_length", rows.method)
        means = rows.groupby("train_prompt_length").value.mean()
        if len(means) > 3:
            fitted, r2 = scaling_fit(means.index.to_numpy(float), means.to_numpy())
            top.plot(
                means.index, fitted, ":", color="black", label=f"a/√n + b/n + c, R² = {r2:.2f}"
            )
        top.legend()
        rows = select(table, metric)
        curves(bottom, rows, "test_prompt_length", point_names(rows, results.sweeps))
        reference_slope(bottom, rows, "test_prompt_length", -1)
    finish(axes[1])
    caption = (
        f"Above: against the training length, on test prompts of {longest}, with the paper's law "
        "fitted to the mean over seeds. Below: against the test length."
    )
    return Drawing("scaling", figure, caption)


def _maps(results: Results) -> Drawing:
    example, count = results.example, len(results.titles)
    columns = min(count, 4)
    figure, axes = panels(-(-count // columns), columns, (2.7, 2.9), sharex=True, sharey=True)
    for index, (ax, title) in enumerate(zip(axes.ravel(), results.titles, strict=False)):
        query, generated, reference = (
            example[k][index] for k in ("query", "generated", "reference")
        )
        if query.shape[1] == 1:
            for points, colour in ((reference, COLOURS[3]), (generated, COLOURS[0])):
                ax.hist(points, 30, density=True, histtype="step", color=colour)
            ax.set(xlabel=(results.columns or ["x"])[0], ylabel="density")
        else:
            _contours(ax, reference, COLOURS[3], "dashed")
            _contours(ax, generated, COLOURS[0], "solid")
            paths = np.stack([query[:_LANDMARKS], generated[:_LANDMARKS]])
            ax.plot(paths[..., 0], paths[..., 1], "k-o", lw=0.7, ms=2.5, markevery=[1])
            first, second, *_ = results.columns or ("x₁", "x₂")
            ax.set(xlabel=first, ylabel=second)
        ax.set_title(f"test task {index + 1}" if title == "all" else title)
        ax.label_outer()
    for ax in axes.ravel()[count:]:
        ax.set_axis_off()
    keys = [Line2D([], [], color=COLOURS[0]), Line2D([], [], color=COLOURS[3], linestyle="--")]
    figure.legend(keys, ["generated", "target"], loc="outside lower center", ncols=2, frameon=False)
    caption = (
        "Densities of generated and target samples, from the longest prompt. Black segments join "
        "source points to their images (dots). Beyond two dimensions, the first two are shown."
    )
    return Drawing("maps", figure, caption)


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
    cell = 1.15 if clouds else 0.72
    figure, axes = panels(1, count, (cell + 0.08, cell * height + 0.45))
    for ax, title, samples in zip(axes[0], results.titles, decoded, strict=True):
        (_cloud_column if clouds else _image_column)(ax, samples, decoded.min(), decoded.max())
        ax.set_title(title.replace(" (held out)", "\n(held out)"), fontsize=8)
        ax.set_axis_off()
    caption = (
        "Each column is one prompted class. Above the line is a sample of the prompt, after the "
        "autoencoder. Below it are the first samples that the model generated, not picked."
    )
    return Drawing("samples", figure, caption)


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
