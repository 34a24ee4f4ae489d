"""Tables whose columns may have names, and how two such tables are lined up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.notes import listed, log
from iclops.io.missing import cell_in

_MOST_HINTS = 100


@dataclass(frozen=True)
class Table:
    """A file's table or a user's array. Only the columns that are asked for must be numbers."""

    where: str
    """The file or the argument, for messages."""
    names: list[str] | None
    length: int
    width: int
    numbers: Callable[[list[int]], np.ndarray]
    """Gives these columns as finite float64 values, one sample a row."""
    first_row: str = "row 1"
    row_names: Callable[[], list[str] | None] = lambda: None
    """Gives its first column of text, if it has any."""


@dataclass(frozen=True)
class Rows:
    """A table's numbers, with the columns in the order that was asked for."""

    where: str
    values: np.ndarray
    names: list[str] | None
    places: list[int]
    """Where each of these columns stands in the table."""

    def as_given(self, values: np.ndarray) -> tuple[np.ndarray, list[str] | None]:
        """Other values of the same columns, and their names, in the table's own order."""
        order = np.argsort(self.places)
        return values[:, order], self.names and [self.names[index] for index in order]

    def place(self, row: int, column: int) -> str:
        """A cell, as a message names it."""
        return cell_in(self.where)(row, self.places[column])


def lined_up(table: Table, wanted: Sequence[str] | None, width: int, alike: bool = False) -> Rows:
    """The `width` columns with the `wanted` names. Without names, they count by position.

    `alike` says that the table holds the same quantities, so that other names are suspect.
    """
    numbered = [str(index) for index in range(width)]
    if not wanted and sorted(table.names or []) == sorted(numbered):
        wanted = numbered  # pandas' own names, in another order
    places = by_name(table.where, table.names, wanted, alike) if table.names and wanted else None
    if places is None and table.width != width:
        raise IclopsError(
            f"{table.where}, {table.first_row}: {table.width} columns"
            f"{f' ({listed(table.names)})' if table.names else ''}, expected {width}"
            f"{f' ({listed(wanted)})' if wanted else ''}"
            f"{'; samples go in rows, so transpose it' if table.length == width else ''}"
        )
    places = places or list(range(width))
    names = table.names and [table.names[place] for place in places]
    return Rows(table.where, table.numbers(places), names, places)


def same_columns(table: Table, other: Rows, extra: bool = False) -> Rows:
    """The table's columns in the order of `other`'s. If both have names, those must be the same.

    With `extra`, the table may have further columns, which are passed over.
    """
    width = other.values.shape[1]
    if table.names and other.names:
        check_same_names(table.where, table.names, other.where, other.names, extra)
    elif table.width != width:
        raise IclopsError(
            f"the columns differ: {table.where} has {table.width}, and {other.where} has {width}"
        )
    return lined_up(table, other.names, width)


def check_same_names(
    where: str, names: list[str], other: str, wanted: list[str], extra: bool = False
) -> None:
    ours, theirs = set(map(folded, names)), set(map(folded, wanted))
    lacking = [name for name in wanted if folded(name) not in ours]
    further = [name for name in names if folded(name) not in theirs]
    if lacking or (further and not extra):
        sides = (where, further), (other, lacking)
        message = [f"only {side} has {listed(own)}" for side, own in sides if own]
        raise IclopsError(f"the columns differ: {', and '.join(message)}")


def by_name(where: str, given: list[str], wanted: Sequence[str], alike: bool) -> list[int] | None:
    """Where the `wanted` columns stand among the `given` ones.

    It is None if the names say nothing against the columns' positions, as with x1, x2 and y1, y2.
    """
    for spelling in (str, folded):  # T and t may be two columns
        ours, theirs = list(map(spelling, given)), list(map(spelling, wanted))
        if len(set(theirs)) == len(theirs) and all(ours.count(name) == 1 for name in theirs):
            return [ours.index(name) for name in theirs]
    moved = [name for name, other in zip(ours, theirs, strict=False) if name != other]
    if not set(moved).isdisjoint(theirs):
        raise IclopsError(
            f"{where}: its columns ({listed(given)}) cannot be matched with {listed(wanted)}; "
            "give them the same names"
        )
    counts = [[re.findall(r"\d+", name) for name in names] for names in (ours, theirs)]
    numbered_alike = counts[0] == counts[1] and all(counts[0])
    if len(ours) == len(theirs) and (0 < len(moved) < len(ours) or (alike and not numbered_alike)):
        log.warning(
            "%s: its columns (%s) are taken for %s, by position",
            *(where, listed(given), listed(wanted)),
        )
    return None


def find_column(where: object, names: Sequence[str] | None, width: int, wanted: str) -> int:
    """The column of this name, in any letter case, or else of this number from 1."""
    for spelling in (str, str.lower):
        spelt = list(map(spelling, names or []))
        if spelt.count(spelling(wanted)) > 1:
            raise IclopsError(f"{where}: two columns are called '{wanted}'; give a number")
        if spelling(wanted) in spelt:
            return spelt.index(spelling(wanted))
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    message = (
        suggestion(wanted, names[:_MOST_HINTS]) if names else "it has no header, so give a number"
    )
    raise IclopsError(f"{where}: no column '{wanted}'; {message}")


def folded(name: str) -> str:
    """An apostrophe is what keeps a name such as =x from being a formula in our own CSVs."""
    return name.strip().removeprefix("'").casefold()


def proper_names(names: Sequence[object] | None) -> list[str] | None:
    """The names as text, or None for the 0, 1, 2 that pandas gives to columns without names."""
    text = None if names is None else [str(name) for name in names]
    return None if not text or text == [str(index) for index in range(len(text))] else text
