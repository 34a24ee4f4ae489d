"""Users' tables of numbers: delimited text, Parquet, .npy or .npz."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log
from iclops.io.columns import Rows, Table, find_column, proper_names
from iclops.io.coordinate_columns import WEIGHT, other_than_coordinates, sample_rows
from iclops.io.delimited import read_delimited
from iclops.io.files import blamed
from iclops.io.layout import CLASS_NAMES
from iclops.io.missing import check_outliers
from iclops.io.numpy_files import only_array
from iclops.io.sheet import Sheet, is_text
from iclops.io.splits import class_labels


class LabelledRows(NamedTuple):
    values: np.ndarray
    labels: np.ndarray
    names: list[str] | None
    passed_over: list[str]
    second_labels: np.ndarray | None = None


def open_table(path: Path, width: int | None = None) -> Table:
    """The table in a file. The `width` that is expected settles what would be ambiguous."""
    return table_of(read_sheet(path, width))


def table_of(sheet: Sheet) -> Table:
    names = proper_names(sheet.names)

    def numbers(chosen: list[int]) -> np.ndarray:
        values, passed = sheet.numbers(chosen), sheet.left_out(chosen)
        log.info(
            "%s: %s of %s%s%s",
            *(sheet.path, counted(len(values), "row"), counted(len(chosen), "column")),
            f" ({listed(map(sheet.name, chosen))})" if names else "",
            f"; passed over {', '.join(passed)}" if passed else "",
        )
        return values

    def row_names() -> list[str] | None:
        texts = filter(is_text, [*sheet.index.values(), *sheet.columns])
        return next((each.to_pylist() for each in texts), None)

    shape = len(sheet), len(sheet.columns)
    return Table(str(sheet.path), names, *shape, numbers, sheet.row_name(0), row_names)


def read_source(path: Path, width: int, names: list[str] | None) -> Rows:
    """The samples of a transport's source, with their columns in the order of the targets'."""
    rows = sample_rows(open_table(path, width), names, width)
    if len(rows.values) < 2:
        raise IclopsError(f"{path}: a source needs at least two samples")
    return rows


def read_sheet(path: Path, width: int | None) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        array = only_array(path)
        if array.ndim not in (1, 2) or not array.size:
            raise IclopsError(f"{path}: expected one sample a row, found shape {array.shape}")
        rows = array.reshape(len(array), -1)
        is_one_sample = rows.shape == (width, 1)
        return Sheet(path, None, list(rows if is_one_sample else rows.T))
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise IclopsError(f"{path}: save the sheet as CSV")
    return read_delimited(path, width)


def _read_parquet(path: Path) -> Sheet:
    """A column `a` of lists becomes the columns `a[0]`, `a[1]` and so on."""
    with blamed(path, "Parquet file"):
        table = parquet.ParquetFile(path).read()
        table.validate(full=True)
        index_names = [*(table.schema.pandas_metadata or {}).get("index_columns", []), "Unnamed: 0"]
        named = list(zip(table.column_names, table.columns, strict=True))
    index = {name: _plain(column) for name, column in named if name in index_names}
    flat = [pair for each in named if each[0] not in index for pair in _flattened(*each)]
    return Sheet(path, [name for name, _ in flat], [column for _, column in flat], index=index)


def _flattened(name: str, column: pa.ChunkedArray) -> list[tuple[str, Any]]:
    if not hasattr(column.type, "value_field") or not len(column):
        return [(name, _plain(column))]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (lengths != lengths[0]).any():  # it is refused only if it is used
        message = "lists of unequal length"
        return [(name, pa.chunked_array([[message] * len(column)]))]
    return [(f"{name}[{at}]", _plain(pc.list_element(column, at))) for at in range(lengths[0])]


def _plain(column: pa.ChunkedArray) -> np.ndarray | pa.ChunkedArray:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.to_numpy()
    text = ["" if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([text], pa.string())


def read_labelled(
    path: Path,
    class_column: str | None,
    feature_columns: Sequence[str] = (),
    second_column: str | None = None,
) -> LabelledRows:
    """The numbers of a table, and as text each row's class and its entry in `second_column`."""
    sheet = _with_class_from_index(read_sheet(path, None), class_column)
    features = [_find(sheet, name) for name in feature_columns]
    classes = _class_index(sheet, class_column, features)
    texts = [classes] if second_column is None else [classes, _find(sheet, second_column)]
    if len(set(texts)) < len(texts):
        raise IclopsError(f"{path}: the groups and the labels cannot be the same column")
    if len({*features, *texts}) < len(features) + len(texts):
        raise IclopsError(f"{path}: tasks.feature_columns has the class column, or one twice")
    labels = [
        class_labels(_as_array(sheet.columns[column]), partial(sheet.place, column=column))
        for column in texts
    ]
    if not feature_columns:
        features = [column for column in range(len(sheet.columns)) if column not in texts]
        if wordy := [sheet.name(column) for column in features if is_text(sheet.columns[column])]:
            raise IclopsError(
                f"{path}: no numbers in the {'columns' if wordy[1:] else 'column'} "
                f"{listed(wordy)}; list the columns to use in tasks.feature_columns"
            )
        features = _coordinates_among(sheet, features)
    values = sheet.numbers(features)
    check_outliers(values, lambda row, place: sheet.place(row, features[place]))
    names = proper_names(sheet.names and [sheet.names[column] for column in features])
    return LabelledRows(values, labels[0], names, sheet.left_out(features + texts), *labels[1:])


def _coordinates_among(sheet: Sheet, columns: list[int]) -> list[int]:
    """Ids and labels are passed over. Passing over weights would change the distribution."""
    names = sheet.names and [sheet.names[column] for column in columns]
    others = other_than_coordinates(names, dict(enumerate(sheet.numbers(columns).T)))
    for place, kind in others.items():
        if kind == WEIGHT or len(others) == len(columns):
            raise IclopsError(
                f"{sheet.path}: column {sheet.name(columns[place])} looks like {kind}"
                f"{', and a study takes no weights' * (kind == WEIGHT)}; list the columns to use "
                "in tasks.feature_columns"
            )
        log.warning(
            "%s: column %s looks like %s, and is passed over; if it is a coordinate, list the "
            "columns to use in tasks.feature_columns",
            *(sheet.path, sheet.name(columns[place]), kind),
        )
    return [column for place, column in enumerate(columns) if place not in others]


def _as_array(column: Any) -> np.ndarray:
    if isinstance(column, np.ndarray):
        return column
    return np.array([cell.strip() for cell in column.to_pylist()], str)


def _with_class_from_index(sheet: Sheet, wanted: str | None) -> Sheet:
    """Make a level of pandas' index a last column, if that is where the class is."""
    names = {name.lower() for name in sheet.names or []}
    sought = {wanted.lower()} if wanted else set(CLASS_NAMES)
    levels = [level for level in sheet.index if level.lower() in sought]
    if not levels and not wanted and not any(map(is_text, sheet.columns)):
        levels = [level for level, column in sheet.index.items() if is_text(column)]
    if not levels or names & sought:
        return sheet
    return replace(
        sheet,
        names=[*(sheet.names or []), levels[0]],
        columns=[*sheet.columns, sheet.index[levels[0]]],
        index={level: column for level, column in sheet.index.items() if level != levels[0]},
    )


def _find(sheet: Sheet, wanted: str) -> int:
    return find_column(sheet.path, sheet.names, len(sheet.columns), wanted)


def _class_index(sheet: Sheet, wanted: str | None, features: list[int]) -> int:
    if wanted is not None:
        return _find(sheet, wanted)
    for name in CLASS_NAMES:
        if name in map(str.lower, sheet.names or []):
            return _find(sheet, name)
    others = [column for column in range(len(sheet.columns)) if column not in features]
    wordy = [column for column in others if is_text(sheet.columns[column])]
    if len(wordy) != 1:
        raise IclopsError(
            f"{sheet.path}: cannot tell the class column; set tasks.class_column to one of "
            f"{listed(map(sheet.name, wordy or others))}"
        )
    return wordy[0]
