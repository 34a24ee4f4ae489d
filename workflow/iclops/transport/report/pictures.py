"""Pictures of single tasks of a transport experiment, as its first model answers them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.stats import gaussian_kde

from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import name_of
from iclops.report.figures.style import COLOURS
from iclops.report.numbers import number
from iclops.transport.report.before_after import limit

_LANDMARKS = 12
_CLOUDS = 4
_SIDES = {"target": COLOURS[3], "source": COLOURS[7], "moved": COLOURS[0]}


def _whose(results: Results) -> str:
    point = name_of(results.models[0][0], results.words)
    return f"The model is the first seed's{f', at {point}' if point else ''}."


def _few_ticks(ax: Axes) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(3))
        axis.set_major_formatter(lambda value, _: number(value, 9))


def maps(results: Results) -> Drawing:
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
        _few_ticks(ax)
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


def samples(results: Results) -> Drawing:
    if clouds := "clouds" in results.example:
        decoded = results.example["clouds"][:, : 1 + _CLOUDS, :, :3]
        decoded = decoded - decoded.mean(axis=(0, 1, 2))
    else:
        decoded = results.example["images"]
    count, height = decoded.shape[:2]
    canvas = Canvas(results.look, [count], aspect=0.9 * height, narrowest=0.6)
    for ax, title, column in zip(canvas.blocks[0].axes, results.titles, decoded, strict=True):
        (_cloud_column if clouds else _image_column)(ax, column, decoded.min(), decoded.max())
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
    """Draw the clouds as seen from above and to one side, coloured by height."""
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


def pairs(results: Results) -> Drawing:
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
            limit(ax, np.concatenate([*points.values()]))
            first, second = results.columns[2 * place : 2 * place + 2]
            ax.set_title(title.replace(" → ", " →\n"))
            ax.set(xlabel=first, ylabel=second if points[side].shape[1] == 2 else "Density")
            _few_ticks(ax)
    caption = (
        "Above: samples of the source and of the target that the prompt did not hold. Below: the "
        "same source samples after the map, from the longest prompt. Each pair is shown in the two "
        "coordinates in which its sides differ most."
    )
    return canvas.drawing("pairs", f"{caption} {_whose(results)}")
