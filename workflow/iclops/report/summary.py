"""Metrics averaged over seeds, as tables for the report and for a paper."""

from typing import Any

import pandas as pd

from iclops.report.selection import select
from iclops.report.settings import KEY_COLUMNS
from iclops.report.wording import LABELS, SCALES
from iclops.systems.diversity import warning

_BY_LENGTH = (
    "relative_error", "relative_mse", "l2_uvp", "mmd2", "mmd2_pooled", "c2st",
    "class_fidelity", "novelty", "transport_cost", "seconds",
)  # fmt: skip
_ABOUT_TRAINING = (
    "distinct_tasks",
    "training_loss", "converged", "centraliser_dimension", "diversity_gap", "diversity_gap_bound",
)  # fmt: skip


def summary(metrics: pd.DataFrame, sweeps: list[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys([*sweeps, *KEY_COLUMNS, "metric", "norm"]))
    values = metrics.groupby(keys, sort=False, dropna=False).value
    return values.agg(mean="mean", low="min", high="max", seeds="count").reset_index()


def headline_tables(table: pd.DataFrame, sweeps: list[str]) -> list[dict[str, Any]]:
    """The report's tables. Each has a `title`, a `header` and `rows` of text."""
    overall, tables = table[table.group == "all"], []
    for metric in _BY_LENGTH:
        title = f"{LABELS[metric]}, by test prompt length"
        rows = overall[overall.metric == metric]
        tables.append(_pivot(title, rows, [*sweeps, "shift", "method"], "test_prompt_length"))
    by_class = table[(table.metric == "mmd2_pooled") & (table.method == "transformer")]
    if by_class.group.nunique() > 1:
        title = f"{LABELS['mmd2_pooled']} of the trained model, by class"
        tables.append(_pivot(title, by_class, [*sweeps, "shift", "test_prompt_length"], "group"))
    facts = overall[overall.metric.isin(_ABOUT_TRAINING)].drop_duplicates([*sweeps, "metric"])
    tables.append(
        _pivot("Training, as means over the seeds", facts, sweeps or ["method"], "metric")
    )
    return [each for each in tables if each["rows"]]


def _pivot(title: str, rows: pd.DataFrame, index: list[str], across: str) -> dict[str, Any]:
    columns = list(rows[across].unique())
    body = []
    for key, part in rows.groupby(index, sort=False, dropna=False):
        cells = zip(part[across], part["mean"], part.metric, strict=True)
        text = {column: f"{value * SCALES.get(metric, 1):.3g}" for column, value, metric in cells}
        body.append([*map(str, key), *(text.get(column, "") for column in columns)])
    return {"title": title, "header": [*index, *map(str, columns)], "rows": body}


def warnings(metrics: pd.DataFrame) -> list[str]:
    found = []
    if not (dimensions := select(metrics, "centraliser_dimension").value).empty:
        gaps = metrics[metrics.metric.str.startswith("diversity_gap")].value
        found.append(warning(int(dimensions.max()), gaps.min()))
    elif "relative_error" in set(metrics.metric):
        found.append("There is no diversity certificate for tasks of this size and kind.")
    return [text for text in found if text]
