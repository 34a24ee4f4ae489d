"""A study's published metrics as one table, with every setting beside them."""

import json
import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from iclops.core.errors import IclopsError
from iclops.core.weights import FORMAT_VERSION
from iclops.report.settings import METRIC_COLUMNS


def results(folder: str | PathLike[str]) -> pd.DataFrame:
    """The metrics of every experiment under `results/<study>`, one value a row.

    Each setting is a column named by its key path, such as `train_rate`, whether it was swept,
    given or left at its default. It is null where it does not apply.
    """
    root = Path(folder)
    records = sorted(root.glob("experiment.json")) or sorted(root.glob("*/experiment.json"))
    if not records:
        studies = sorted({str(f.parents[1]) for f in root.glob("*/*/experiment.json")})
        raise IclopsError(
            f"{root} holds no published experiment; try {', '.join(studies) or 'results/STUDY'}"
        )
    by_folder = {record.parent.name: _read(record) for record in records}
    # A user's copy of an experiment's folder would count its rows twice.
    published = [
        (metrics, about)
        for name, (metrics, about) in by_folder.items()
        if name == about["name"] or about["name"] not in by_folder
    ]
    swept = {column for metrics, _ in published for column in metrics}
    # pandas 2, which anndata may need, warns of the type that it gives to a column without values.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        frame = pd.concat([_with_settings(*each, swept) for each in published], ignore_index=True)
    for column in frame.select_dtypes(object, exclude="string"):
        # A setting may be a number in one experiment and a range in another.
        if len({type(value) for value in frame[column].dropna().unique()}) > 1:
            frame[column] = frame[column].map(_text, na_action="ignore")
    if "horizon" in frame:
        frame["horizon"] = frame.horizon.fillna(1).astype("int64")
    first = ["experiment", "kind", *METRIC_COLUMNS]
    return frame[[*first, *frame.columns.difference(first)]].infer_objects()


def _read(record: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    try:
        about = json.loads(record.read_bytes())
        table = parquet.ParquetFile(record.with_name("metrics.parquet")).read()
        versions = about["format_version"], int(table.schema.metadata[b"format_version"])
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise IclopsError(f"{record.parent} is damaged; run its study again ({error})") from error
    if max(versions) > FORMAT_VERSION:
        raise IclopsError(f"{record.parent} has format {max(versions)}, and needs a newer iclops")
    return table.to_pandas(), about


def _with_settings(metrics: pd.DataFrame, about: dict[str, Any], swept: set[str]) -> pd.DataFrame:
    """`swept` has the columns of all the experiments, of which some stand for a whole section."""
    test = {k: v for k, v in about["test"].items() if k not in ("shifts", "prompt_length")}
    parts = []
    for model in about["models"]:
        rows = metrics[metrics.seed == model["seed"]]
        for column, value in model["swept"].items():
            rows = rows[_equal(rows[column], value)]
        sections = model["settings"] | {"kind": about["kind"], "test": test}
        settings = {k: v for name, each in sections.items() for k, v in _flat(name, each, swept)}
        settings["model"] = model["swept"].get("model", settings["model_architecture"])
        # The metrics know these better: a data set has one training task for each class.
        known = {"train_tasks", "train_prompt_length"} & settings.keys()
        own = rows.drop(columns=[c for c in settings if c in rows and c not in known])
        added = {column: value for column, value in settings.items() if column not in known}
        parts.append(own.join(pd.DataFrame(added, rows.index)))
    return pd.concat(parts).sort_index()


def _equal(column: pd.Series, value: Any) -> pd.Series:
    """A swept column of mixed types is stored as text."""
    if value is None:
        return column.isna() | (column == "None")
    return (column == value) | (column.map(str) == str(value))


def _flat(column: str, value: Any, swept: set[str]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        yield column, ", ".join(map(_text, value))
    elif not isinstance(value, dict):
        yield column, value
    else:
        if column in swept and value.keys() == {"low", "high"}:
            low, high = value["low"], value["high"]
            yield column, low if low == high else f"{low:g} to {high:g}"
        elif column in swept and column not in ("model", "train_prompt_length"):
            yield column, json.dumps(value)
        for key, inner in value.items():
            yield from _flat(f"{column}_{key}", inner, swept)


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
