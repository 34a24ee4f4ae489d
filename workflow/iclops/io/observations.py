"""A user's rows with all their columns, so that some can be changed and the rest written back."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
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
from iclops.io.tables import open_sheet, table_of

MATCHED = "matched"
_TELLING_CELLS = 200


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

    def matching(self, pattern: str) -> list[int]:
        """The columns with a name, a number from 1, or a pattern such as `PC*`."""
        names = [name.casefold() for name in self.table.names or []]
        if pattern.casefold() not in names:
            if found := [
                at for at, name in enumerate(names) if fnmatchcase(name, pattern.casefold())
            ]:
                return found
            if len(parts := pattern.split(",")) > 1:
                return [place for part in parts for place in self.matching(part.strip())]
        return [find_column(self.where, self.table.names, self.table.width, pattern)]

    def annotation(self, name: str) -> tuple[int | None, pd.Series]:
        """A column that says something of the rows, and its place if it is among the others."""
        if name in self.frame.index.names and name not in (self.table.names or []):
            return None, self.frame.index.get_level_values(name).to_series()
        place = find_column(self.where, self.table.names, self.table.width, name)
        return place, self.frame.iloc[:, place]

    def updated(self, changes: Changes) -> Any:
        """Of the type that was given. A sparse matrix becomes an array."""
        if isinstance(self.given, pd.DataFrame):
            return self.as_frame(changes)
        rows = self.numbers(range(self.table.width)).copy()
        rows[:, changes.places] = changes.values
        return like(self.given, rows)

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
            order = np.argsort(changes.places)
            values = changes.values[:, order] if self.table.names else self.updated(changes)
            with file.open("wb") as opened:
                np.save(opened, values)
            return
        frame = self.as_frame(changes)
        frame.columns = proper_names(frame.columns) or [f"x{n + 1}" for n in frame.columns]
        if changes.matched is not None:
            frame[unused_name(frame.columns)] = changes.matched.astype(np.int8)
        self._save_frame(file, suffix, frame)

    def _save_frame(self, file: Path, suffix: str, frame: pd.DataFrame) -> None:
        if suffix == ".parquet":
            if frame.columns.has_duplicates:
                raise IclopsError(f"{self.where}: two columns have one name; write a .csv file")
            frame.to_parquet(file)
            return
        if frame.index.names != [None] or not frame.index.equals(pd.RangeIndex(len(frame))):
            frame = frame.reset_index(allow_duplicates=True)
        for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
            frame.isetitem(place, frame.iloc[:, place].map(inert))
        frame.rename(columns=inert).to_csv(file, index=False)


class TableFile(Observations):
    def __init__(self, path: Path, width: int | None = None) -> None:
        self.sheet = open_sheet(path, width)
        super().__init__(table_of(self.sheet))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A text file's cells stay text, so that an id such as 007 is written as it was read."""
        columns = [
            each if isinstance(each, np.ndarray) else each.to_pandas()
            for each in self.sheet.columns
        ]
        frame = pd.DataFrame(dict(enumerate(columns)))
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

    def _save_frame(self, file: Path, suffix: str, frame: pd.DataFrame) -> None:
        if self.sheet.lines is not None and suffix == ".csv":  # its cells are the user's own CSV's
            frame.rename(columns=inert).to_csv(file, index=False)
            return
        if self.sheet.lines is not None:
            frame = frame.apply(_as_written)
        super()._save_frame(file, suffix, frame)


def _as_written(column: pd.Series) -> pd.Series:
    """Numbers, if they would be written as this very text."""
    numbers = pd.to_numeric(column, errors="coerce")
    is_text = column.dtype.kind == "O"
    return numbers if is_text and (numbers.astype(str) == column).all() else column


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
