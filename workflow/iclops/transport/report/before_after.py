"""A picture of samples before and after they were moved, in two dimensions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from iclops.core.atomic import replacing
from iclops.core.streams import stream
from iclops.report.figures.style import COLOURS, STYLE
from iclops.report.settings import WIDTHS

_MOST_POINTS = 3000  # of each sample
_COLOURS: list[Any] = [COLOURS[index] for index in (0, 1, 2, 4, 3, 9, 8, 5, 6)]
_LETTERS = 32


def draw_before_after(
    path: Path,
    target: tuple[str, np.ndarray],
    before: np.ndarray,
    after: np.ndarray,
    batches: Mapping[str, np.ndarray],
    matched: np.ndarray | None,
    names: list[str] | None,
) -> None:
    """`batches` holds the numbers of each one's rows. Over two columns are projected."""
    rng = stream(0, "picture")
    fixed = rng.permutation(target[1])[:_MOST_POINTS]
    most = max(300, _MOST_POINTS // len(batches))
    picked = [rng.permutation(rows)[:most] for rows in batches.values()]
    rows = np.concatenate(picked)
    own = [_COLOURS[n % len(_COLOURS)] for n, each in enumerate(picked) for _ in each]
    colours = np.array([(0.62, 0.62, 0.62)] * len(fixed) + own)
    is_matched = np.r_[
        np.ones(len(fixed), bool), np.ones(len(rows), bool) if matched is None else matched[rows]
    ]
    panels = [np.vstack([fixed, points[rows]]) for points in (before, after)]
    names = names or [f"Column {column + 1}" for column in range(before.shape[1])]
    if before.shape[1] > 2:
        from sklearn.decomposition import PCA

        components = PCA(2, random_state=0).fit(panels[0])
        panels, names = list(map(components.transform, panels)), ["Component 1", "Component 2"]
    with mpl.rc_context(STYLE | {"font.size": 8}), replacing(path) as partial:
        figure = Figure((WIDTHS["page"], 3.3), dpi=200, layout="constrained")
        axes = figure.subplots(1, 2, sharex=True, sharey=True)
        for ax, title, points in zip(axes, ("Before", "After"), panels, strict=True):
            _panel(ax, points, colours, is_matched)
            ax.set(title=title, xlabel=names[0])
            ax.locator_params(nbins=5)
        axes[0].set_ylabel(names[1] if names[1:] else "Density")
        limit(axes[0], np.vstack(panels))
        # Where the colours repeat, they name no batch.
        named = [f"{len(batches)} other batches"] if len(batches) > len(_COLOURS) else batches
        shown = list(zip([target[0], *named], ["0.62", *_COLOURS], strict=False))
        keys = [Line2D([], [], color=colour, marker="o", ms=4, lw=0) for _, colour in shown]
        labels = [name if len(name) <= _LETTERS else f"…{name[-_LETTERS:]}" for name, _ in shown]
        if not is_matched.all() and names[1:]:
            keys.append(Line2D([], [], color="k", marker="x", ms=4, lw=0))
            labels.append("No counterpart")
        figure.legend(keys, labels, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(partial, format=path.suffix[1:].lower())
    print(f"Wrote {path}")


def _panel(ax: Axes, points: np.ndarray, colours: np.ndarray, is_matched: np.ndarray) -> None:
    if points.shape[1] == 1:
        for colour in np.unique(colours, axis=0):
            own = points[(colours == colour).all(axis=1)]
            ax.hist(own, 40, density=True, histtype="step", color=colour)
        return
    # In a random order, so that no sample hides another.
    order = stream(0, "order").permutation(len(points))
    for chosen, marker, size, line in (is_matched, "o", 4, 0), (~is_matched, "x", 7, 0.5):
        rows = order[chosen[order]]
        x, y = points[rows].T
        ax.scatter(x, y, size, colours[rows], marker=marker, lw=line, rasterized=True)


def limit(ax: Axes, points: np.ndarray) -> None:
    """The farthest outliers are left out."""
    low, high = np.quantile(points, [0.003, 0.997], axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 1)
    limits = zip(low - margin, high + margin, strict=True)
    ax.set(**dict(zip(("xlim", "ylim"), limits, strict=False)))
