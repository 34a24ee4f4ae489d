"""A user's rows with all their columns, so that some can be changed and the rest written back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.notes import counted
from iclops.io.columns import Table, find_column, proper_names
from iclops.io.exports import inert
from iclops.io.in_memory import as_array, as_table, like
from iclops.io.layout import is_nearly_a_number, is_number
from iclops.io.tables import read_sheet, table_of

MATCHED = "matched"
_TELLING_CELLS = 200
_CALL = re.compile(r"\s*([=@]|[-+].*[(|!])", re.S)


@dataclass(frozen=True)
class Changes:
    places: list[int]
    """The columns that change."""
    values: np.ndarray
    matched: np.ndarray | None = None
    """Whether each row has a counterpart, which becomes a further column."""
    names: list[str] | None = None
    """New names for those columns."""


class Observations:
    """An array or a DataFrame. Subclasses are files."""

    is_one_matrix = False
    """Whether every column is a measurement, and the annotations are kept apart."""
    has_fixed_columns = False
    """Whether more than a name belongs to each column, so that it must keep its place."""

    def __init__(self, table: Table, given: Any = None) -> None:
        self.table, self.where, self.given = table, table.where, given

    @cached_property
    def frame(self) -> pd.DataFrame:
        if isinstance(self.given, pd.DataFrame):
            return self.given.infer_objects()
        return pd.DataFrame(self.numbers(range(self.table.width)), columns=self.table.names)

    def numbers(self, places: Sequence[int]) -> np.ndarray:
        return self.table.numbers(list(places))

    def unchecked(self, place: int) -> np.ndarray | None:
        """A column's numbers, with NaN for what is none. It is None for text and categories."""
        column = self.frame.iloc[:, place]
        return column.to_numpy(np.float64, na_value=np.nan) if column.dtype.kind in "iuf" else None

    def cofactor(self, place: int) -> float:
        """That of the arsinh on which the column is best compared, or 0."""
        return 0.0

    def name(self, place: int) -> str:
        return (self.table.names and self.table.names[place]) or str(place + 1)

    def place(self, column: str | int) -> int:
        """By name or by number. As text a number counts from 1, and as an integer from 0."""
        names, width = self.table.names, self.table.width
        if isinstance(column, Integral) and str(column) not in (names or []):
            if not 0 <= int(column) < width:
                raise IclopsError(f"{self.where}: no column {column}; it has 0 to {width - 1}")
            return int(column)
        return find_column(self.where, names, width, str(column))

    def matching(self, pattern: str | int) -> list[int]:
        """The same, or the columns of a pattern such as `PC*` or of a list with commas."""
        names = [name.casefold() for name in self.table.names or []]
        if isinstance(pattern, str) and (wanted := pattern.casefold()) not in names:
            if found := [place for place, name in enumerate(names) if fnmatchcase(name, wanted)]:
                return found
            if len(parts := pattern.split(",")) > 1:
                return [place for part in parts for place in self.matching(part.strip())]
        return [self.place(pattern)]

    def annotation(self, name: str | int) -> tuple[int | None, pd.Series]:
        """A column that says something of the rows, and its place if it is among the others."""
        if name in self.frame.index.names and name not in (self.table.names or []):
            return None, self.frame.index.get_level_values(name).to_series()
        return self.place(name), self.frame.iloc[:, self.place(name)]

    def in_row_order(self, values: Any) -> Any:
        """A Series with the rows' labels in another order is matched by label, as pandas would."""
        index = getattr(self.given, "obs_names", getattr(self.given, "index", None))
        if not (isinstance(values, pd.Series) and isinstance(index, pd.Index)):
            return values
        if values.index.is_unique and index.is_unique and index.isin(values.index).all():
            return values.loc[index]
        if values.index.equals(index) or values.index.equals(pd.RangeIndex(len(values))):
            return values
        raise IclopsError(f"{self.where}: the Series of its batches or weights has another index")

    def updated(self, changes: Changes) -> Any:
        """Of the type that was given. A sparse matrix becomes an array."""
        if isinstance(self.given, pd.DataFrame):
            return self.as_frame(changes)
        rows = self.numbers(range(self.table.width)).copy()
        rows[:, changes.places] = changes.values
        if isinstance(self.given, pd.Series):
            return pd.Series(rows[:, 0], self.given.index, name=self.given.name)
        return like(self.given, rows.ravel() if np.ndim(self.given) == 1 else rows)

    def as_frame(self, changes: Changes) -> pd.DataFrame:
        frame, names = self.frame, list(self.frame.columns)
        columns = {place: column.array for place, (_, column) in enumerate(frame.items())}
        columns.update(zip(changes.places, changes.values.T, strict=True))
        for place, name in zip(changes.places, changes.names or (), strict=False):
            names[place] = name
        return pd.DataFrame(columns, frame.index).set_axis(pd.Index(names), axis=1)

    def write(self, path: Path, changes: Changes) -> None:
        with replacing(path) as partial:
            self._save(partial, path.suffix.lower(), changes)
        print(f"Wrote {path}: {counted(len(changes.values), 'row')}")

    def _save(self, file: Path, suffix: str, changes: Changes) -> None:
        if suffix == ".npy":
            values = changes.values[:, np.argsort(changes.places)]
            if self.table.width > len(changes.places) and not self.table.names:
                values = self._without_text(changes)
            with file.open("wb") as opened:
                np.save(opened, values)
            return
        frame = self.as_frame(changes)
        frame.columns = proper_names(frame.columns) or [f"x{n + 1}" for n in range(frame.shape[1])]
        if changes.matched is not None:
            frame[unused_name(frame.columns)] = changes.matched.astype(np.int8)
        self._save_frame(file, suffix, frame)

    def _without_text(self, changes: Changes) -> np.ndarray:
        columns = {place: self.unchecked(place) for place in range(self.table.width)}
        columns.update(zip(changes.places, changes.values.T, strict=True))
        return np.column_stack([each for each in columns.values() if each is not None])

    def _save_frame(self, file: Path, suffix: str, frame: pd.DataFrame) -> None:
        if suffix == ".parquet":
            if frame.columns.has_duplicates:
                raise IclopsError(f"{self.where}: two columns have one name; write a .csv file")
            frame.to_parquet(file)
            return
        if frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(allow_duplicates=True)
        for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
            frame.isetitem(place, frame.iloc[:, place].map(_harmless))
        frame.rename(columns=inert).to_csv(file, index=False)


class TableFile(Observations):
    def __init__(self, path: Path, width: int | None) -> None:
        self.sheet = read_sheet(path, width)
        super().__init__(table_of(self.sheet))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A text file's cells stay text, so that an id such as 007 is written as it was read."""
        columns = [
            each if isinstance(each, np.ndarray) else each.to_pandas()
            for each in self.sheet.columns
        ]
        frame = pd.DataFrame(dict(enumerate(columns)))
        # An index that only counts the rows says nothing.
        if (index := self.sheet.row_numbers) is not None and (
            index[0] > 1 or any(np.diff(index) != 1)
        ):
            frame.index = pd.Index(index.astype(np.int64))
        if self.sheet.lines is None and self.sheet.names:
            stored = pd.read_parquet(self.sheet.path).rename(columns=str)
            frame.index = stored.index
            for place, name in enumerate(self.sheet.names):
                if name in stored:
                    frame.isetitem(place, stored[name].array)
        return frame.set_axis(self.sheet.names or frame.columns, axis=1)

    def unchecked(self, place: int) -> np.ndarray | None:
        if self.sheet.lines is None:
            return super().unchecked(place)
        cells = self.sheet.columns[place]
        some = np.linspace(0, len(cells) - 1, _TELLING_CELLS).astype(int)
        filled = [text for cell in cells.take(some).to_pylist() if (text := cell.strip())]
        if 2 * sum(is_number(text) or is_nearly_a_number(text) for text in filled) <= len(filled):
            return None
        try:
            return self.sheet.numbers([place], are_samples=False)[:, 0]
        except IclopsError:  # which is raised again if the column is used
            return np.full(len(cells), np.nan)

    def updated(self, changes: Changes) -> pd.DataFrame:
        return self._typed(self.as_frame(changes))

    def _typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if self.sheet.lines is None else frame.apply(_as_written)

    def _save_frame(self, file: Path, suffix: str, frame: pd.DataFrame) -> None:
        if self.sheet.lines is not None and suffix == ".csv":  # its cells are the user's own CSV's
            has_index = not isinstance(frame.index, pd.RangeIndex)
            frame.rename(columns=inert).to_csv(file, index=has_index)
        else:
            super()._save_frame(file, suffix, self._typed(frame))


def _harmless(cell: Any) -> Any:
    """A label such as `-/-` stays as it is, and only what a spreadsheet could run is marked."""
    return inert(cell) if isinstance(cell, str) and _CALL.match(cell) else cell


def _as_written(column: pd.Series) -> pd.Series:
    """A column of text as numbers, if it has only those and gaps, and no id such as 007."""
    if column.dtype.kind != "O" or column.str.match(r"\s*(0\d|\+|\d{16})").any():
        return column
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if (numbers.notna() | (column == "")).all() else column


def unused_name(taken: Sequence[str]) -> str:
    names = (MATCHED, *(f"{MATCHED}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def in_memory(name: str, given: Any, width: int | None = None) -> Observations:
    """Without a `width`, a vector is samples of one dimension. With one, it is one sample."""
    if width is None:
        shape = np.shape(given) if hasattr(given, "shape") else as_array(name, given).shape
        if len(shape) not in (1, 2):
            raise IclopsError(f"{name}: expected one sample a row, got the shape {tuple(shape)}")
        width = shape[1] if len(shape) == 2 else 1
    if isinstance(given, pd.DataFrame):
        given = given.infer_objects()
    elif isinstance(given, pd.Series) and width > 1:
        return Observations(as_table(name, given, width), given.to_frame().T)
    return Observations(as_table(name, given, width), given)
