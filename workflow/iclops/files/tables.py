"""Users' tables of numbers: delimited text, Parquet, .npy or .npz. Nothing is unpickled."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from iclops.common.arrays import real
from iclops.common.errors import IclopsError
from iclops.common.hints import suggestion
from iclops.files.delimited import is_number, read_cells


@dataclass(frozen=True)
class _Table:
    path: Path
    names: list[str] | None
    columns: list[Any]
    lines: list[int] | None = None

    def place(self, row: int, column: int) -> str:
        where = f"line {self.lines[row]}" if self.lines else f"row {row + 1}"
        return f"{self.path}, {where}, column {self.names[column] if self.names else column + 1}"

    def numbers(self, chosen: list[int]) -> np.ndarray:
        if not chosen or not len(self.columns[0]):
            raise IclopsError(f"{self.path}: the table holds no numbers")
        text = [index for index in chosen if not isinstance(self.columns[index], np.ndarray)]
        comma = self._uses_decimal_commas(text)
        values = np.column_stack(
            [
                self._parse(index, comma) if index in text else self.columns[index]
                for index in chosen
            ]
        ).astype(np.float64)
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            found = values[row, column]
            raise IclopsError(f"{self.place(row, chosen[column])}: {found} is not a finite number")
        return values

    def _uses_decimal_commas(self, chosen: list[int]) -> bool:
        commas = [
            (row, index, cell)
            for index in chosen
            for row, cell in enumerate(self.columns[index])
            if "," in cell and is_number(cell)
        ]
        if commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for *_, cell in commas):
            row, index, cell = commas[0]
            raise IclopsError(
                f"{self.place(row, index)}: the comma in '{cell}' could mark decimals or "
                "thousands; save with decimal points and no thousands separator"
            )
        return bool(commas)

    def _parse(self, index: int, comma: bool) -> np.ndarray:
        values = np.empty(len(self.columns[index]))
        for row, cell in enumerate(self.columns[index]):
            if comma and "." in cell:
                raise IclopsError(
                    f"{self.place(row, index)}: '{cell}' has a point, but the file also has "
                    "commas in numbers; save with one decimal mark and no thousands separator"
                )
            try:
                values[row] = float(cell.replace(",", ".").lower().replace("d", "e"))
            except ValueError:
                problem = f"'{cell}' is not a number" if cell else "the value is missing"
                raise IclopsError(f"{self.place(row, index)}: {problem}") from None
        return values


def read_numbers(path: Path, width: int | None = None) -> np.ndarray:
    """A table as finite float64 values, one sample a row, checked to have `width` columns."""
    table = _read(path, width)
    values = table.numbers(list(range(len(table.columns))))
    if table.lines is None and values.shape == (width, 1):
        values = values.T  # one sample, saved as a vector
    if width is not None and values.shape[1] != width:
        hint = "; samples go in rows, so transpose it" if len(values) == width else ""
        where = f"line {table.lines[0]}" if table.lines else "row 1"
        raise IclopsError(f"{path}, {where}: {values.shape[1]} columns, expected {width}{hint}")
    return values


def read_labelled(path: Path, class_column: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of a table, and the class of each row as text."""
    table = _read(path, None)
    index = _class_index(table, class_column)
    column = table.columns[index]
    labels = list(map(label_of, column)) if isinstance(column, np.ndarray) else column
    for row, label in enumerate(labels):
        if label.lower() in ("", "nan"):
            raise IclopsError(f"{table.place(row, index)}: the class is missing")
    others = [other for other in range(len(table.columns)) if other != index]
    return table.numbers(others), np.array(labels)


def label_of(number: Any) -> str:
    return str(int(number)) if float(number).is_integer() else str(number)


def _class_index(table: _Table, wanted: str | None) -> int:
    names = [name.lower() for name in table.names or []]
    if wanted is not None:
        if wanted.lower() in names:
            return names.index(wanted.lower())
        if wanted.isdigit() and 1 <= int(wanted) <= len(table.columns):
            return int(wanted) - 1
        hint = suggestion(wanted, names) if names else "it has no header, so give a number"
        raise IclopsError(f"{table.path}: no column '{wanted}'; {hint}")
    for name in ("class", "label"):
        if name in names:
            return names.index(name)
    wordy = [
        index
        for index, column in enumerate(table.columns)
        if not isinstance(column, np.ndarray) and not any(map(is_number, column))
    ]
    if len(wordy) != 1:
        raise IclopsError(f"{table.path}: cannot tell the class column; set tasks.class_column")
    return wordy[0]


def _read(path: Path, width: int | None) -> _Table:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        array = only_array(path)
        if array.ndim not in (1, 2) or not array.size:
            raise IclopsError(f"{path}: expected one sample a row, found shape {array.shape}")
        return _Table(path, None, list(array.reshape(len(array), -1).T))
    if suffix == ".parquet":
        return _read_parquet(path)
    if suffix in (".xlsx", ".xls", ".ods"):
        raise IclopsError(f"{path}: save the sheet as CSV")
    cells = read_cells(path, width)
    columns = [list(column) for column in zip(*cells.rows, strict=True)]
    return _Table(path, cells.header, columns, cells.lines)


def _read_parquet(path: Path) -> _Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(path).read()
    except (pa.ArrowException, OSError) as error:
        raise IclopsError(f"{path}: not a readable Parquet file ({error})") from error
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = [name for name in table.column_names if name not in (*index, "Unnamed: 0")]
    columns = [
        column.to_numpy()
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        else ["" if value is None else str(value) for value in column.to_pylist()]
        for column in map(table.column, names)
    ]
    return _Table(path, names, columns)


def read_numpy_file(path: Path) -> dict[str, np.ndarray]:
    """The arrays of an .npz by name, or that of an .npy."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {path.stem: loaded}
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise IclopsError(
            f"{path}: not a whole NumPy file of plain arrays (pickled objects are never loaded)"
        ) from error


def only_array(path: Path) -> np.ndarray:
    arrays = read_numpy_file(path)
    if len(arrays) != 1:
        raise IclopsError(f"{path}: expected one array, found {', '.join(arrays) or 'none'}")
    return real(next(iter(arrays.values())), str(path))
