"""The loss histories of an experiment's fits."""

from typing import Any

import numpy as np

from iclops.report.figures.canvas import Canvas, Drawing
from iclops.report.figures.curves import COLOURS, name_of
from iclops.report.figures.ticks import scale_values, tick_at_values
from iclops.report.settings import Look

_POINTS = 100


def loss_figure(swept: list[dict[str, Any]], histories: list[np.ndarray], look: Look) -> Drawing:
    canvas = Canvas(look, [1])
    (block,) = canvas.blocks
    (ax,) = block.axes
    labels = [name_of(values, block.words) for values in swept]
    fits = [pair for pair in zip(labels, histories, strict=True) if len(pair[1])]
    points = list(dict.fromkeys(label for label, _ in fits))
    for label, history in fits:
        # Bins that widen with the step show the first steps singly, and calm the later noise.
        starts = np.unique(np.geomspace(1, len(history), _POINTS, endpoint=False).astype(int)) - 1
        means = np.add.reduceat(history, starts) / np.diff([*starts, len(history)])
        colour = COLOURS[points.index(label) % len(COLOURS)]
        (line,) = ax.plot(starts + 1, means, color=colour, lw=0.8)
        if 1 < len(points) <= len(COLOURS):
            block.legend.setdefault(label, line)
    ax.set(xlabel="Step", ylabel=block.words.metric("training_loss"))
    steps = max(map(len, histories))
    tick_at_values(ax, [*(10**power for power in range(len(str(steps)))), steps])
    scale_values([ax])
    return canvas.drawing("loss", "The training loss of every fit, one line for each seed.")
