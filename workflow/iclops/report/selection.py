"""Pick rows of a metrics table."""

import re
from fnmatch import fnmatchcase
from typing import Any, Literal

import pandas as pd

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.settings import as_list

_USUAL = {"method": "transformer", "shift": "none", "group": "all"}
_LEADING = "vrmse", "relative_error", "l2_uvp", "mmd2"
EVERYTHING = dict.fromkeys([*_USUAL, "horizon", "step"], "*")


class NoRows(IclopsError):
    """A selection that matches nothing."""


def select(metrics: pd.DataFrame, metric: str, /, **where: Any) -> pd.DataFrame:
    """The rows of a metric that fit, by default those of the trained model, in domain, overall.

    Rows without a horizon are one step ahead, and that is the default too. So is each model's last
    step of training.
    """
    if "step" not in where:
        metrics = at_last_step(metrics)
    elif "step" not in metrics and where["step"] in ("*", ("*",)):
        del where["step"]
    keep = (metrics.metric == metric) & _at_horizon(metrics, where.pop("horizon", 1))
    for column, wanted in (_USUAL | where).items():
        if column not in metrics:
            raise IclopsError(f"no column '{column}'; {suggestion(column, metrics.columns)}")
        keep &= _fitting(metrics[column], wanted)
    return metrics[keep]


def at_last_step(metrics: pd.DataFrame) -> pd.DataFrame:
    """Without the rows of the snapshots."""
    if "step" not in metrics:
        return metrics
    model = [*_model_columns(metrics), *metrics.columns.intersection(["seed", "experiment"])]
    last = metrics.groupby(model, dropna=False).step.transform("max")
    return metrics[~(metrics.step < last)]


def at_length(rows: pd.DataFrame, which: Literal["min", "max"]) -> pd.DataFrame:
    """Those of each model's shortest or longest test prompts. Coupled lengths differ by model."""
    lengths = rows.groupby(_model_columns(rows), dropna=False).test_prompt_length
    return rows[rows.test_prompt_length == lengths.transform(which)]


def leading_metric(metrics: pd.DataFrame) -> str:
    """The error that stands for all others."""
    return next(name for name in _LEADING if (metrics.metric == name).any())


def _model_columns(rows: pd.DataFrame) -> list[str]:
    starts = "model", "tasks_", "covariates_", "train_", "test_prompt_length_"
    return [column for column in rows if column.startswith(starts)]


def one_step_ahead(metrics: pd.DataFrame) -> pd.DataFrame:
    return metrics[_at_horizon(metrics, 1)]


def _at_horizon(metrics: pd.DataFrame, wanted: Any) -> pd.Series:
    horizons = metrics.horizon.fillna(1) if "horizon" in metrics else pd.Series(1, metrics.index)
    return _fitting(horizons, wanted)


def _fitting(column: pd.Series, wanted: Any) -> pd.Series:
    return column.isin([v for v in column.unique() if any(_fits(v, p) for p in as_list(wanted))])


def required(metrics: pd.DataFrame, metric: str, where: dict[str, Any], asker: str) -> pd.DataFrame:
    if metric not in (known := set(metrics.metric.unique())):
        raise NoRows(f"{asker}: no metric '{metric}'; {suggestion(metric, known)}")
    if (rows := select(metrics, metric, **where)).empty:
        asked = (f"{c} = {' or '.join(map(str, as_list(v)))}" for c, v in (_USUAL | where).items())
        raise NoRows(f"{asker}: no row of {metric} has {', '.join(asked)}")
    return rows


def with_metric(rows: pd.DataFrame, metrics: pd.DataFrame, metric: str, asker: str) -> pd.DataFrame:
    """The rows with a column for a metric that all methods share, such as the size of a shift."""
    keys = list(metrics.columns.difference(["method", "metric", "value", "stderr"]))
    values = required(metrics, metric, {"shift": "*"}, asker)
    return rows.merge(values[keys].assign(**{metric: values.value}), how="left", on=keys)


def of_whole_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the seeds that only some of these models have, as under `more_seeds`."""
    counts = rows.drop_duplicates([*_model_columns(rows), "seed"]).seed.value_counts()
    return rows[rows.seed.map(counts) == counts.max()]


def sweep_of(shifts: pd.Series) -> pd.Series:
    """The name that each shift had in the config, before its sweep was expanded."""
    return shifts.str.replace(r" \(\w+ = [^()]*\)$", "", regex=True)


def _fits(value: Any, pattern: Any) -> bool:
    if not isinstance(value, str):
        return bool(pattern == "*" or value == pattern)
    # The name of a swept shift stands for all that it made, such as "wider (high = 5)".
    is_named = re.fullmatch(rf"{re.escape(str(pattern))}( \(\w+ = .*\))?", value, re.S)
    return bool(is_named) or ("*" in str(pattern) and fnmatchcase(value, pattern))
