"""Metrics averaged over seeds, and the tables that an experiment gets."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from iclops.core.metric import Metric
from iclops.core.weights import Arrays
from iclops.report.selection import at_last_step, at_length, leading_metric, one_step_ahead, select
from iclops.report.settings import KEY_COLUMNS, Look
from iclops.report.tables import Table, of_means, shown
from iclops.report.wording import Words

_TABLES = "by_length", "any_length", "training"


class ModelFiles(NamedTuple):
    model: Path
    evaluation: Path
    place: int
    """The model's number within its evaluation."""
    values: dict[str, Any]
    """Its swept values, and its seed."""


@dataclass(frozen=True)
class Findings:
    """What one kind of experiment puts in its summary."""

    dimension: Callable[[Arrays], int]
    """Reads the dimension d from a model's arrays, since the config may not tell it. It gives 0
    for a model that serves every dimension."""
    more_tables: Callable[[pd.DataFrame, list[str], Look], list[Table]] = lambda *_: []
    """Gives tables of the kind's own, from the metrics and the swept columns."""
    warnings: Callable[[pd.DataFrame, set[str]], list[str]] = lambda metrics, claimed: []
    """Gives the sentences that a reader of these metrics should see. The experiment has claims on
    the `claimed` metrics, so its author knows of those."""
    write_extra_files: Callable[[list[ModelFiles], Path], None] = lambda models, out: None
    """Writes the kind's `extra_files` to a folder."""


def summary(metrics: pd.DataFrame, sweeps: list[str]) -> pd.DataFrame:
    keys = list(dict.fromkeys([*sweeps, *KEY_COLUMNS, "metric", "norm"]))
    values = metrics.groupby(keys, sort=False, dropna=False).value
    return values.agg(mean="mean", low="min", high="max", seeds="count").reset_index()


def headline_tables(
    metrics: pd.DataFrame, sweeps: list[str], findings: Findings, known: list[Metric], look: Look
) -> list[Table]:
    """`known` are the kind's metrics. Any other is a user's, and gets a table by length."""
    names = {table: [m.name for m in known if m.table == table] for table in _TABLES}
    own = [name for name in metrics.metric.unique() if name not in {m.name for m in known}]
    watched, metrics = metrics, at_last_step(metrics)
    words, compared = Words(look.labels), shown(one_step_ahead(metrics), look)
    norm, tables = metrics.norm.iloc[0], []
    for metric in (*names["by_length"], *own):
        rows = compared[(compared.metric == metric) & (compared.group == "all")]
        title = f"{words.metric(metric, norm)} by test prompt length"
        tables.append(
            of_means(metric, title, rows, ["shift", "method", *sweeps], "test_prompt_length", words)
        )
    tables += findings.more_tables(metrics, sweeps, look)
    rows = compared[compared.metric.isin(names["any_length"])]
    rows = at_length(rows, "max")
    title = "Relative squared errors that the test length does not affect"
    tables.append(of_means("floors", title, rows, ["shift", "method", *sweeps], "metric", words))
    trained = metrics[metrics.method == "transformer"]
    for metric in (each.name for each in known if each.by_class):
        if (rows := trained[trained.metric == metric]).group.nunique() > 1:
            title = f"{words.metric(metric)} of the trained model by class"
            tables.append(
                of_means(
                    f"{metric}-by-class",
                    title,
                    rows,
                    [*sweeps, "shift", "group"],
                    "test_prompt_length",
                    words,
                )
            )
    facts = trained[trained.metric.isin(names["training"])]
    facts = facts.drop_duplicates([*sweeps, "seed", "metric"])
    tables.append(of_means("training", "Training", facts, sweeps or ["method"], "metric", words))
    if "step" in watched:
        metric = leading_metric(watched)
        rows = at_length(select(watched, metric, shift="*", step="*"), "max")
        rows = rows.sort_values("step", kind="stable")
        title = f"{words.metric(metric, norm)} along the training"
        tables.append(
            of_means("snapshots", title, rows, ["shift", "method", *sweeps], "step", words)
        )
    return [each for each in tables if each["rows"]]
