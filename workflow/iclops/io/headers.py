"""Find the names of a text table's columns, and the columns that only pad it."""

import re
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from iclops.core.errors import IclopsError
from iclops.core.notes import listed, log
from iclops.io.layout import CLASS_NAMES, Row, Shape, is_number, is_whole, split, trimmed
from iclops.io.sheet import Sheet, is_text

_INDEX_HEADER = re.compile(r"|unnamed: 0(\.\d+)?|index", re.I)


def take_header(
    titles: dict[int, Row], columns: list[pa.ChunkedArray], shape: Shape
) -> tuple[int, Row] | None:
    """The last line above the data that has a name for each column, unless it holds their units."""
    found = []
    for number, row in reversed(titles.items()):
        names = trimmed(row)
        if len(names) == shape.width - 1 and _is_an_index(columns[0], names):
            names = ["", *names]  # R, and a printed DataFrame, give the index no name at all
        if shape.width <= len(names) <= len(columns) and not (len(names) == 1 and " " in names[0]):
            found.append((number, names))
    return min(found, key=lambda each: _could_be_units(each[1]), default=None)


def _could_be_units(row: Row) -> bool:
    return len(set(row)) < len(row) or all(cell[:1] in "([" for cell in row)


def commented_header(comment: str, delimiter: str, shape: Shape) -> Row | None:
    """NumPy's savetxt writes a header as a comment, and a first column may be called #."""
    if comment.count('"') % 2 or shape.width == 1:
        return None
    names = split(comment, delimiter)
    if delimiter == " " or len(names) != shape.width or names[0] not in ("", "#"):
        names = split(comment.lstrip("# \t"), delimiter)
    are_distinct = len(set(names)) == len(names) == shape.width
    return names if are_distinct and shape.is_a_header(names) else None


def _is_an_index(column: pa.ChunkedArray, names: Row) -> bool:
    """`names` could also be a title, unless the column has a name or a number for each row."""
    if is_text(column):
        return len(set(names)) == len(names) > 1 and len(column.unique()) == len(column)
    is_a_header = not {name.lower() for name in names}.isdisjoint(CLASS_NAMES)
    return _are_digits(column) and (is_a_header or _consecutive(column.to_pylist()))


def _consecutive(cells: list[str]) -> bool:
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _are_digits(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, r"^\s*\d+\s*$")).as_py())


def _is_empty(column: pa.ChunkedArray) -> bool:
    if str(column[0].as_py()).strip():
        return False
    return not pc.any(pc.match_substring_regex(column, r"\S")).as_py()


def with_numbered_header(sheet: Sheet) -> Sheet:
    """Take a first row of `0, 1, 2` for the header that pandas gives to unnamed columns.

    Such columns are put back in the order of their numbers.
    """
    row = trimmed([column[0].as_py().strip() for column in sheet.columns])
    numbers, where = list(filter(is_number, row)), sheet.place(0)
    if len(sheet) < 2 or not numbers or not all(map(is_whole, numbers)):
        return sheet
    below = [column[1:] for column in sheet.columns]
    # pandas writes every float with a point, so a bare integer speaks against a header.
    only_floats = not any(
        pc.any(pc.match_substring_regex(column[:1000], r"^\s*[-+]?\d+\s*$")).as_py()
        for column in below
    )
    counting = [str(n) for n in range(len(numbers))]
    if (only_floats or not row[0]) and len(numbers) > 3 and sorted(numbers) == sorted(counting):
        ranks = iter(map(row.index, counting))
        order = [next(ranks) if cell in numbers else at for at, cell in enumerate(row)]
        below[: len(row)] = [below[at] for at in order]
        row, numbers = [row[at] for at in order], counting
    from_zero = numbers == counting
    if from_zero and not (only_floats or not row[0]):
        raise IclopsError(
            f"{where}: '{' '.join(row)}' could be a header or a row of data; give the columns names"
        )
    steps = {int(after) - int(before) for before, after in pairwise(numbers)}
    if not from_zero and not (
        only_floats and len(numbers) > 2 and len(steps) == 1 and 0 not in steps
    ):
        if (
            only_floats
            and max(len(sheet), len(numbers)) > 5
            and len(set(numbers)) == len(numbers) > 1
        ):
            raise IclopsError(
                f"{where}: '{listed(row)}' could be a header or a row of data; name the columns "
                "with words"
            )
        return sheet
    if not from_zero:
        log.warning("%s: '%s' is taken as a header; if it is data, add one", where, listed(row))
    assert sheet.lines is not None
    passed = [*sheet.passed_over, f"line {sheet.lines[0]} (header)"]
    names = [*row, *[""] * len(below)][: len(below)]
    return Sheet(sheet.path, names, below, sheet.lines[1:], passed)


def without_padding(sheet: Sheet) -> Sheet:
    """Drop the empty columns at either end, and the index that pandas or R writes first."""
    kept, passed, empty = list(range(len(sheet.columns))), list(sheet.passed_over), []

    def is_index(column: int) -> bool:
        named = sheet.names is not None and _INDEX_HEADER.fullmatch(sheet.names[column])
        return bool(named) and _are_digits(sheet.columns[column])

    for end in (-1, 0):
        while len(kept) > 1:
            if _is_empty(sheet.columns[kept[end]]):
                if sheet.names and (name := sheet.names[kept[end]]):
                    log.warning("%s: column %s is empty, and is passed over", sheet.path, name)
                    empty.append(name)
            elif end == 0 and is_index(kept[0]):
                passed.append("the index")
                sheet = replace(sheet, row_numbers=sheet.numbers(kept[:1], are_samples=False)[:, 0])
            else:
                break
            kept.pop(end)
    names = sheet.names and [sheet.names[column] for column in kept]
    columns = [sheet.columns[column] for column in kept]
    return replace(sheet, names=names, columns=columns, passed_over=passed, empty=empty)
