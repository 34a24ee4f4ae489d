"""Several experiments in one figure."""

import pandas as pd

from iclops.common.errors import IclopsError
from iclops.report.figures.canvas import Drawing, curves, finish, panels, point_names
from iclops.report.selection import required
from iclops.report.settings import Overlay
from iclops.report.wording import LABELS

_NOT_SETTINGS = {"seed", "test_prompt_length", "metric", "norm", "value", "stderr"}


def overlay_figure(overlay: Overlay, tables: list[pd.DataFrame]) -> Drawing:
    asker = f"the overlay '{overlay.name}'"
    shared = (
        m for m in ("relative_error", "l2_uvp", "mmd2") if all(m in set(t.metric) for t in tables)
    )
    if (metric := overlay.metric or next(shared, None)) is None:
        raise IclopsError(f"{asker}: its experiments share no metric")
    parts = []
    for name, table in zip(overlay.experiments, tables, strict=True):
        rows = required(table, metric, overlay.where, f"{asker}, experiment {name}")
        varying = [c for c in rows if c not in _NOT_SETTINGS and rows[c].nunique() > 1]
        plain = [rows[column] for column in varying if "_" not in column]
        swept = point_names(rows, [column for column in varying if "_" in column])
        names = (
            pd.Series(name, rows.index).str.cat([*plain, swept], sep=", ").str.removesuffix(", ")
        )
        parts.append(rows.assign(name=names))
    rows = pd.concat(parts, ignore_index=True)
    figure, axes = panels(size=(5.2, 3.6))
    curves(axes[0, 0], rows, "test_prompt_length", rows.name)
    if rows.norm.nunique() > 1:
        axes[0, 0].set_ylabel(f"{LABELS.get(metric, metric)} (each in its own norm)")
    finish(axes[0])
    caption = f"{overlay.name}: {LABELS.get(metric, metric)} of {', '.join(overlay.experiments)}."
    return Drawing(f"overlay-{overlay.name}", figure, caption)
