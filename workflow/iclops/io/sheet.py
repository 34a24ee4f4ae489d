"""The columns of a file's table, as numbers or as text, and where each cell came from."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iclops.core.errors import IclopsError
from iclops.core.notes import listed
from iclops.io.layout import is_number
from iclops.io.missing import check_values

_DECIMAL_COMMA = r"^\s*[-+]?((0\d*|\d{4,}|),\d|\d+,(\d{1,2}|\d{4,})\s*$|\d+,\d+[eEdD])"


@dataclass(frozen=True)
class Sheet:
    path: Path | str
    """The file, or the argument that a DataFrame was given as."""
    names: list[str] | None
    columns: list[Any]
    """Each is a NumPy array of numbers, or an Arrow array of text."""
    lines: np.ndarray | None = None
    """The line of a text file that each row came from."""
    passed_over: list[str] = field(default_factory=list)
    """What else the file held, in words."""
    index: dict[str, Any] = field(default_factory=dict)
    """The levels of a stored pandas index. They are no features, but one may be the class."""
    empty: list[str] = field(default_factory=list)
    """The names of the columns at either end that were left out, since they hold nothing."""
    row_numbers: np.ndarray | None = None
    """An index of whole numbers that has no name."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def name(self, column: int) -> str:
        return (self.names and self.names[column]) or str(column + 1)

    def row_name(self, row: int) -> str:
        return f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def place(self, row: int, column: int | None = None) -> str:
        where = f"{self.path}, {self.row_name(row)}"
        return where if column is None else f"{where}, column {self.name(column)}"

    def first_row(self) -> list[str]:
        """That of a text file."""
        return [column[0].as_py().strip() for column in self.columns]

    def under_first_row(self) -> Self:
        """With the first row of a text file as its header."""
        assert self.lines is not None
        columns = [column[1:] for column in self.columns]
        return replace(self, names=self.first_row(), columns=columns, lines=self.lines[1:])

    def left_out(self, used: list[int]) -> list[str]:
        """What the file holds besides these columns, in words."""
        others = [self.name(column) for column in sorted({*range(len(self.columns))} - {*used})]
        return [
            *self.passed_over,
            *(["the index"] if self.index else []),
            *([f"{'columns' if others[1:] else 'column'} {listed(others)}"] if others else []),
        ]

    def numbers(self, chosen: list[int], are_samples: bool = True) -> np.ndarray:
        """These columns in float64. Samples must be finite, and have no fill values."""
        if not chosen or not len(self):
            raise IclopsError(f"{self.path}: the table holds no numbers")
        values, unusual = np.empty((len(self), len(chosen))), {}
        for place, column in enumerate(chosen):
            if (numbers := _plain_numbers(self.columns[column])) is None:
                unusual[place] = column
            else:
                values[:, place] = numbers
        self._check_decimal_mark(list(unusual.values()), chosen)
        for place, column in unusual.items():
            values[:, place] = self._parse(column)
        if are_samples:
            check_values(values, lambda row, place: self.place(row, chosen[place]))
        return values

    def _matching(self, column: int, pattern: str) -> tuple[int, str] | None:
        """The first cell of a column of text that matches, and its row."""
        cells = self.columns[column]
        if isinstance(cells, np.ndarray):
            return None
        matches = pc.match_substring_regex(cells, pattern)
        if not pc.any(matches).as_py():
            return None
        row = pc.indices_nonzero(matches)[0].as_py()
        return row, cells[row].as_py().strip()

    def _check_decimal_mark(self, unusual: list[int], chosen: list[int]) -> None:
        """Commas in the `unusual` columns must mark decimals, and then no column has points."""
        commas = [(c, found) for c in unusual if (found := self._matching(c, r"^[-+\s\d.]*,\d"))]
        if not commas:
            return
        column, (row, cell) = commas[0]
        if "." not in cell and not any(self._matching(c, _DECIMAL_COMMA) for c, _ in commas):
            raise IclopsError(
                f"{self.place(row, column)}: the comma in '{cell}' could mark decimals or "
                "thousands; save with decimal points and no thousands separator"
            )
        for column in chosen:
            if found := self._matching(column, r"^[-+\s\d,]*\.\d"):
                raise IclopsError(
                    f"{self.place(found[0], column)}: '{found[1]}' has a point, but the file also "
                    "has commas in numbers; save with one decimal mark and no thousands separator"
                )

    def _parse(self, column: int) -> np.ndarray:
        """Numbers with spaces around them, a decimal comma, or Fortran's D for the exponent."""
        cells = pc.ascii_lower(pc.utf8_trim_whitespace(self.columns[column]))
        cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "d", "e")
        if (numbers := _plain_numbers(cells)) is not None:
            return numbers
        numbers = np.empty(len(cells))
        for row, cell in enumerate(cells.to_pylist()):
            if not is_number(cell) or re.search(r"\..*\.", cell):
                given = self.columns[column][row].as_py().strip()
                message = f"'{given}' is not a number" if given else "the value is missing"
                raise IclopsError(f"{self.place(row, column)}: {message}")
            numbers[row] = float(cell)
        return numbers


def sheet_of(name: str, frame: Any) -> Sheet:
    """A DataFrame's columns, and its index if that has one level."""

    def column(values: Any) -> Any:
        if values.dtype.kind in "biuf":
            return values.to_numpy(np.float64, na_value=np.nan)
        return pa.chunked_array([list(map(str, values))], pa.string())

    index, names = frame.index, list(map(str, frame.columns))
    columns = [column(values) for _, values in frame.items()]
    if index.name is None and index.dtype.kind in "iu":
        return Sheet(name, names, columns, row_numbers=column(index))
    levels = {str(index.name or ""): column(index)} if index.nlevels == 1 else {}
    return Sheet(name, names, columns, index=levels)


def is_text(column: Any) -> bool:
    """Whether no cell of a column is a number."""
    return not isinstance(column, np.ndarray) and not any(
        is_number(cell.as_py().strip()) for cell in column
    )


def _plain_numbers(column: Any) -> np.ndarray | None:
    if isinstance(column, np.ndarray):
        return column
    try:
        parts = column.cast(pa.float64()).chunks
    except pa.ArrowInvalid:
        return None
    # `to_numpy` would import pandas, which takes longer than reading most tables.
    return np.concatenate([np.from_dlpack(part) for part in parts if len(part)])
