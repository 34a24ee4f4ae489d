"""The loss histories of an experiment's fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from iclops.core.weights import Arrays
from iclops.report.figures.canvas import Canvas, Drawing
from iclops.report.figures.curves import colour_of, name_of
from iclops.report.figures.style import COLOURS
from iclops.report.figures.ticks import scale_values, tick_at_values
from iclops.report.settings import Look

_POINTS = 100
_SPIKE = 100  # times the first or the median loss
_PEAK: dict[str, Any] = {"markersize": 3, "clip_on": False}
_RING: dict[str, Any] = {"markersize": 2.5, "markerfacecolor": "white", "markeredgewidth": 0.6}


def loss_figure(
    swept: list[dict[str, Any]], fits: list[Arrays], look: Look, styles: Mapping[str, int]
) -> Drawing:
    """`fits` has the arrays of each model's file, and `styles` those that other figures use."""
    canvas = Canvas(look, [1])
    (block,) = canvas.blocks
    (ax,) = block.axes
    labels = [name_of(values, block.words) for values in swept]
    named = [pair for pair in zip(labels, fits, strict=True) if len(pair[1]["history"])]
    points = list(dict.fromkeys(label for label, _ in named))
    usual = [each for _, fit in named for each in (fit["history"][0], np.median(fit["history"]))]
    ceiling = _SPIKE * np.nanmax(np.abs([0, *usual])) or np.inf
    for label, fit in named:
        history = fit["history"]
        # Bins that widen with the step show the first steps singly, and calm the later noise.
        starts = np.unique(np.geomspace(1, len(history), _POINTS, endpoint=False).astype(int)) - 1
        means = np.add.reduceat(history, starts) / np.diff([*starts, len(history)])
        colour = colour_of(styles.get(label, points.index(label)))
        is_spike = ~(means <= ceiling)
        (line,) = ax.plot(starts + 1, np.where(is_spike, np.nan, means), color=colour, lw=0.8)
        if len(spikes := starts[is_spike] + 1):
            top = ax.get_xaxis_transform()
            ax.plot(spikes, np.ones(len(spikes)), "^", color=colour, transform=top, **_PEAK)
            block.remarks.append("A triangle at the top marks a loss that is far off the scale.")
        if 1 < len(points) <= len(COLOURS):
            block.legend.setdefault(label, line)
        if "validation" in fit:
            ax.plot(*fit["validation"].T, "o", color=colour, **_RING)
    if any("validation" in fit for fit in fits):
        block.legend["Validation"] = Line2D(
            [], [], linestyle="none", marker="o", color="0.3", **_RING
        )
    ax.set(xlabel="Step", ylabel=block.words.metric("training_loss"))
    steps = max(len(fit["history"]) for fit in fits)
    tick_at_values(ax, [*(10**power for power in range(len(str(steps)))), steps])
    scale_values([ax])
    return canvas.drawing("loss", "The training loss of every fit, one line for each seed.")
