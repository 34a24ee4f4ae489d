"""The loss histories of an experiment's fits."""

import numpy as np
from matplotlib.ticker import LogLocator

from iclops.report.figures.canvas import COLOURS, Drawing, finish, panels

_POINTS = 100


def loss_figure(labels: list[str], histories: list[np.ndarray]) -> Drawing:
    figure, axes = panels(size=(4.4, 3.4))
    ax, points = axes[0, 0], list(dict.fromkeys(labels))
    for index, (label, history) in enumerate(zip(labels, histories, strict=True)):
        # Bins that widen with the step show the first steps singly, and calm the later noise.
        starts = np.unique(np.geomspace(1, len(history), _POINTS, endpoint=False).astype(int)) - 1
        means = np.add.reduceat(history, starts) / np.diff([*starts, len(history)])
        name = label if labels.index(label) == index and len(points) <= 8 else None
        ax.plot(
            starts + 1, means, color=COLOURS[points.index(label) % len(COLOURS)], lw=1, label=name
        )
    ax.set(xscale="log", xlabel="Step", ylabel="Training loss")
    if max(map(len, histories)) < 100:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    ax.tick_params(which="minor", labelbottom=False)
    finish([ax], [])
    if 1 < len(points) <= 8:
        figure.legend(loc="outside lower center", frameon=False)
    return Drawing("loss", figure, "The training loss of every fit, one line for each seed.")
