"""Metrics averaged over seeds, as tables for the report and for a paper."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from iclops.report.settings import KEY_COLUMNS, TRAINING_METRICS
from iclops.report.wording import LABELS, SCALES


@dataclass(frozen=True)
class Findings:
    """What one kind of experiment puts in its summary."""

    by_length: tuple[str, ...]
    """The metrics that get a table by test prompt length."""
    by_class: tuple[str, ...] = ()
    """The metrics that get a table by class, where there are classes."""
    about_training: tuple[str, ...] = ()
    """The metrics that join the table about training."""
    full_batch: tuple[str, ...] = ()
    """The architectures whose every step sees all training tasks, so that its loss is exact."""
    warnings: Callable[[pd.DataFrame], list[str]] = lambda metrics: []
    """Gives the sentences that a reader of these metrics should see."""
    write_extra_files: Callable[[Path, Path], None] = lambda evaluation, out: None
    """Writes the kind's `extra_files`, from the folder of the first evaluation."""


def summary(metrics: pd.DataFrame, sweeps: list[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys([*sweeps, *KEY_COLUMNS, "metric", "norm"]))
    values = metrics.groupby(keys, sort=False, dropna=False).value
    return values.agg(mean="mean", low="min", high="max", seeds="count").reset_index()


def headline_tables(
    table: pd.DataFrame, sweeps: list[str], findings: Findings
) -> list[dict[str, Any]]:
    """The report's tables. Each has a `title`, a `header` and `rows` of text."""
    overall, tables = table[table.group == "all"], []
    for metric in findings.by_length:
        title = f"{LABELS.get(metric, metric)}, by test prompt length"
        rows = overall[overall.metric == metric]
        tables.append(_pivot(title, rows, [*sweeps, "shift", "method"], "test_prompt_length"))
    for metric in findings.by_class:
        rows = table[(table.metric == metric) & (table.method == "transformer")]
        if rows.group.nunique() > 1:
            title = f"{LABELS.get(metric, metric)} of the trained model, by class"
            tables.append(_pivot(title, rows, [*sweeps, "shift", "test_prompt_length"], "group"))
    about_training = [*TRAINING_METRICS, *findings.about_training]
    facts = overall[overall.metric.isin(about_training)].drop_duplicates([*sweeps, "metric"])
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
