"""Lines through the means over seeds, and the slopes that fit them."""

from collections.abc import Sequence
from itertools import count
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from iclops.report.figures.canvas import Block
from iclops.report.figures.style import COLOURS
from iclops.report.figures.ticks import tick_at_values
from iclops.report.numbers import number
from iclops.report.selection import of_whole_seeds
from iclops.report.statistics import slope
from iclops.report.wording import SCALES, Words

_MARKERS = "osD^pP*X<>h"
_METHOD_STYLES = {
    "transformer": 0, "untrained": 7, "oracle": 1, "least_squares": 2, "ridge": 4,
    "gaussian_plugin": 1, "entropic": 2, "nearest_neighbour": 3, "resample": 4, "no_prompt": 5,
    "floor": 9, "no_prompt+min_norm": 9, "no_prompt+ridge": 8, "transformer+chosen_pairs": 3,
    "last_frame": 1, "nearest_pair": 3, "kernel_ridge": 4, "known_form": 2,
    "typical": 13, "pod_galerkin": 14, "align": 4, "align_untrained": 6, "unbalanced": 8,
    "harmony": 9, "dmd": 9, "equation": 8, "fine_tuned": 6, "pool_bayes": 3, "affine_guess": 1,
}  # fmt: skip
_SPARE_STYLES = (6, 13, 10, 11, 12, 14)
EXACT = 1e-10
_OFF_SCALE = 1e4

Item = TypeVar("Item")


def name_of(values: dict[str, Any], words: Words) -> str:
    """A combination of settings in a few words."""
    return ", ".join(words.setting(c, v) for c, v in values.items() if v is not None and v == v)


def names_by(rows: pd.DataFrame, columns: Sequence[str], words: Words) -> pd.Series:
    if not columns:
        return pd.Series("", rows.index)
    keys = list(
        zip(*(rows[c].astype(object).where(rows[c].notna(), None) for c in columns), strict=True)
    )
    names = {key: name_of(dict(zip(columns, key, strict=True)), words) for key in set(keys)}
    return pd.Series([names[key] for key in keys], rows.index)


def some_of(items: Sequence[Item], most: int, noun: str) -> tuple[list[Item], str]:
    """Evenly spaced items, the first and the last among them, and a sentence if any is left out."""
    if len(items) <= most:
        return list(items), ""
    chosen = [items[at] for at in np.linspace(0, len(items) - 1, most).round().astype(int)]
    return chosen, f" Of the {len(items)} {noun}, {most} are drawn; the tables have them all."


def curves(
    block: Block, ax: Axes, rows: pd.DataFrame, x: str, by: Sequence[str] = (), **line: Any
) -> None:
    """A line for each combination of the columns `by`, in a band from least to greatest seed.

    If `x` is `method`, each method gets a point and a bar at a place of its own.
    """
    if rows.empty:
        return
    metric, words, by = rows.metric.iloc[0], block.words, by or block.lines.by
    rows = rows.assign(value=rows.value * SCALES.get(metric, 1))
    is_exact, is_off_scale = (
        _is_exact(rows),
        _is_off_scale(rows) | (rows.value > block.lines.ceiling),
    )
    names, labels = names_by(rows, by, words), []
    for place, (name, part) in enumerate(rows.groupby(names, sort=False)):
        look = (
            _style(block, str(name), part.method.iloc[0] if list(by) == ["method"] else None) | line
        )
        label = look.pop("label", str(name))
        positions = pd.Series(place, part.index) if x == "method" else part[x].astype(float)
        drawn = part.value.mask(is_exact[part.index].groupby(positions).transform("all"))
        is_above = is_off_scale[part.index].groupby(positions).transform("any")
        curve = drawn.mask(is_above).groupby(positions).agg(["mean", "min", "max"])
        ax.plot(curve.index, curve["mean"], clip_on=False, **look)
        if len(curve) == 1 or look["linestyle"] == "none":
            ax.vlines(curve.index, curve["min"], curve["max"], color=look["color"])
        else:
            ax.fill_between(
                curve.index, curve["min"], curve["max"], color=look["color"], alpha=0.2, lw=0
            )
        if len(above := positions[is_above].unique()):
            peak: dict[str, Any] = look | {"marker": "^", "linestyle": "none", "clip_on": False}
            ax.plot(above, 1 + 0 * above, transform=ax.get_xaxis_transform(), **peak)
            block.remarks.append("A triangle at the top marks a method that has diverged.")
        if len(exact := curve.index[curve["mean"].isna()].difference(above)):
            mark: dict[str, Any] = look | {"marker": "v", "linestyle": "none"}
            ax.plot(exact, 0 * exact, transform=ax.get_xaxis_transform(), clip_on=False, **mark)
            if len(exact) == len(curve):
                look, label = mark, f"{label} (< {number(EXACT)})"
            block.remarks.append(f"A triangle on the axis marks an error below {number(EXACT)}.")
        labels.append(label)
        if x != "method":
            block.legend.setdefault(label, Line2D([], [], **look))
    ax.set_ylabel(words.metric(metric, rows.norm.iloc[0]))
    if x == "method":
        ax.set_xticks(range(len(labels)), labels, rotation=40, ha="right", rotation_mode="anchor")
        ax.set_xlim(-0.5, len(labels) - 0.5)
    else:
        ax.set_xlabel(words.column(x))
        tick_at_values(ax, rows[x].astype(float).tolist())


def styles_of(rows: pd.DataFrame, by: Sequence[str], words: Words) -> dict[str, int]:
    """A style for each line of an experiment. A method keeps its own, if no other has taken it."""
    methods = rows.method.groupby(names_by(rows, by, words), sort=False).first().to_dict()
    styles: dict[str, int] = {}
    for name, method in methods.items():
        if (own := _METHOD_STYLES.get(method)) is not None and own not in styles.values():
            styles[name] = own
    # Once the colours are used up, the markers still differ.
    spare = (style for style in count() if style not in styles.values())
    return styles | {name: next(spare) for name in methods if name not in styles}


def colour_of(style: int) -> tuple[float, float, float]:
    return COLOURS[style % len(COLOURS)]


def no_prompt_lines(block: Block, ax: Axes, rows: pd.DataFrame, x: str, by: Sequence[str]) -> None:
    """Beside lines that are drawn already: what `no_prompt` scores, thinly and in their colours."""
    for name, part in rows.groupby(names_by(rows, by, block.words), sort=False):
        curve = part.groupby(x).value.mean() * SCALES.get(part.metric.iloc[0], 1)
        colour = colour_of(block.styles[name]) if name in block.styles else "0.3"
        style: dict[str, Any] = {"linestyle": "-.", "linewidth": 0.6, "marker": "_"}
        ax.plot(curve.index.astype(float), curve, color=colour, **style)
        label = block.words.value("method", "no_prompt")
        block.legend.pop(label, None)  # it follows the lines that it belongs to
        block.legend[label] = Line2D([], [], color="0.3", **style)


def _is_exact(rows: pd.DataFrame) -> pd.Series:
    """Baselines' errors that are mere rounding, and would stretch the axis by many decades."""
    is_model = rows.method == "transformer"
    least = rows.value[is_model].abs().min() if is_model.any() else 1.0
    return ~is_model & (rows.value.abs() < min(EXACT, 1e-3 * least))


def _is_off_scale(rows: pd.DataFrame) -> pd.Series:
    """Infinite errors, and those of baselines that are on their way there."""
    ours = rows.value[(rows.method == "transformer") & np.isfinite(rows.value)]
    is_far = rows.value > _OFF_SCALE * max(1, ours.abs().max()) if len(ours) else False
    return np.isposinf(rows.value) | is_far


def _style(block: Block, name: str, method: str | None) -> dict[str, Any]:
    if name not in block.styles:
        spare = (s for s in _SPARE_STYLES if s not in block.styles.values())
        by_method = _METHOD_STYLES.get(method or "", next(spare, len(block.styles)))
        block.styles[name] = by_method if method else len(block.styles)
    style = block.styles[name]
    return {
        "color": colour_of(style),
        "marker": _MARKERS[style % len(_MARKERS)],
        "markersize": 3.5,
        "linewidth": 1.1,
        "linestyle": "--" if style else "-",
        "zorder": 3 if style else 4,
    }


def rate(
    block: Block,
    ax: Axes,
    rows: pd.DataFrame,
    x: str,
    by: Sequence[str],
    theory: float | None,
    **line: Any,
) -> None:
    """Curves with their fitted slopes as the title, and a guide of the theory's slope."""
    curves(block, ax, rows, x, by, **line)
    if rows.empty:
        return
    names = names_by(rows, by, block.words)
    slopes = [_fitted(part, x) for _, part in rows.groupby(names, sort=False)]
    texts = [
        f"{each:z.2f}".replace("-", "−") if np.isfinite(each) else "undefined" for each in slopes
    ]
    if len(set(texts)) == 1:
        title = f"Fitted slope {texts[0]}"
    else:
        title = f"Fitted slopes {', '.join(texts)}"
    ax.set_title(title if theory is None else f"{title}; theory {number(theory)}")
    block.remarks.append(
        "A fitted slope is the mean of the seeds' log-log slopes. Several follow the legend."
    )
    if theory is not None:
        guide(block, ax, rows, x, theory, "Theory's slope")


def _fitted(rows: pd.DataFrame, x: str) -> float:
    by_seed = [part.groupby(x).value.mean() for _, part in of_whole_seeds(rows).groupby("seed")]
    if any(len(each) < 2 or each.min() <= 0 or each.index.min() <= 0 for each in by_seed):
        return np.nan
    return float(np.mean([slope(each.index.to_numpy(float), each.to_numpy()) for each in by_seed]))


def guide(block: Block, ax: Axes, rows: pd.DataFrame, x: str, slope: float, label: str) -> None:
    """A line for the eye, set apart from the data: only its slope means anything."""
    curve = rows.groupby(x).value.mean()
    if len(curve) > 1 and curve.iloc[0] > 0 and curve.index[0] > 0:
        ends = curve.index.to_numpy(float)[[0, -1]]
        heights = 0.6 * curve.iloc[0] * (ends / ends[0]) ** slope
        block.legend.pop(label, None)  # it goes last
        (block.legend[label],) = ax.plot(ends, heights, ":", color="black", linewidth=1)
