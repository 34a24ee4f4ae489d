"""Find the names of a text table's columns, and the columns that only pad it."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from iclops.core.notes import listed, log
from iclops.io.layout import (
    CLASS_NAMES,
    Layout,
    Row,
    is_nearly_a_number,
    is_number,
    is_whole,
    refuse_header,
    split,
    trimmed,
)
from iclops.io.sheet import Sheet, is_text

_INDEX = re.compile(r"|unnamed: 0(\.\d+)?|index", re.I)


def take_header(
    path: Path,
    titles: dict[int, Row],
    comments: dict[int, str],
    first_row: int,
    columns: list[pa.ChunkedArray],
    layout: Layout,
) -> Row | None:
    """Take the columns' names out of the `titles`, or else out of the `comments`.

    They are the last line above the data that has a name for each column, unless it holds units.
    """
    found = []
    for number, row in reversed(titles.items()):
        names = trimmed(row)
        if len(names) == layout.width - 1 and _is_an_index(columns[0], names):
            names = ["", *names]  # R, and a printed DataFrame, give the index no name at all
        if layout.width <= len(names) <= len(columns) and not (len(names) == 1 and " " in names[0]):
            found.append((number, names))
    line, header = min(found, key=lambda each: _could_be_units(each[1]), default=(first_row, None))
    titles.pop(line, None)
    cells = [header[column] for column in layout.numeric] if header else []
    if header and all(map(is_nearly_a_number, cells)) and not all(map(is_number, cells)):
        log.warning("%s, line %d: '%s' is taken as the header", path, line, listed(header))
    for number, row in titles.items():
        if number > line or (layout.width > 1 and layout.delimiter != " " and layout.fits(row)):
            log.warning("%s, line %d: '%s' is passed over, as a title", path, number, listed(row))
    for number in [number for number in reversed(comments) if number < first_row]:
        if not header and (header := _commented_header(comments[number], layout)):
            del comments[number]
    return header


def _could_be_units(row: Row) -> bool:
    return len(set(row)) < len(row) or all(cell[:1] in "([" for cell in row)


def _commented_header(comment: str, layout: Layout) -> Row | None:
    """NumPy's savetxt writes a header as a comment, and a first column may be called #."""
    if comment.count('"') % 2 or layout.width == 1:
        return None
    names = split(comment, layout.delimiter)
    if layout.delimiter == " " or len(names) != layout.width or names[0] not in ("", "#"):
        names = split(comment.lstrip("# \t"), layout.delimiter)
    are_distinct = len(set(names)) == len(names) == layout.width
    return names if are_distinct and layout.is_a_header(names) else None


def _is_an_index(column: pa.ChunkedArray, names: Row) -> bool:
    """`names` could also be a title, unless the column has a name or a number for each row."""
    if is_text(column):
        return len(set(names)) == len(names) > 1 and len(column.unique()) == len(column)
    is_a_header = not {name.lower() for name in names}.isdisjoint(CLASS_NAMES)
    cells = column.to_pylist()
    counts = any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))
    return counts or (is_a_header and _are_digits(column))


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
    row = trimmed(sheet.first_row())
    numbers = list(filter(is_number, row))
    if len(sheet) < 2 or not numbers or not all(map(is_whole, numbers)):
        return sheet
    # pandas writes every float with a point, so a bare integer speaks against a header.
    only_floats = not any(
        pc.any(pc.match_substring_regex(column[1:1001], r"^\s*[-+]?\d+\s*$")).as_py()
        for column in sheet.columns
    )
    counting, may_be_pandas = [str(n) for n in range(len(numbers))], only_floats or not row[0]
    steps = {int(after) - int(before) for before, after in pairwise(numbers)}
    are_distinct = len(set(numbers)) == len(numbers) > 1
    if may_be_pandas and len(numbers) > 3 and sorted(numbers) == sorted(counting):
        ranks = iter(map(row.index, counting))
        order = [next(ranks) if cell in numbers else at for at, cell in enumerate(row)]
        sheet = replace(
            sheet, columns=[sheet.columns[at] for at in order] + sheet.columns[len(row) :]
        )
    elif numbers == counting:
        if not may_be_pandas:
            refuse_header(sheet.place(0), row)
    elif only_floats and len(numbers) > 2 and len(steps) == 1 and 0 not in steps:
        log.warning(
            "%s: '%s' is taken as a header; if it is data, add one", sheet.place(0), listed(row)
        )
    elif only_floats and are_distinct and max(len(sheet), len(numbers)) > 5:
        refuse_header(sheet.place(0), row)
    else:
        return sheet
    passed_over = [*sheet.passed_over, f"{sheet.row_name(0)} (header)"]
    return replace(sheet.under_first_row(), passed_over=passed_over)


def without_padding(sheet: Sheet) -> Sheet:
    """Drop the empty columns at either end, and the index that pandas or R writes first."""
    kept, passed, empty = list(range(len(sheet.columns))), list(sheet.passed_over), []
    for end in (-1, 0):
        while len(kept) > 1:
            column, name = sheet.columns[kept[end]], sheet.names[kept[end]] if sheet.names else None
            if _is_empty(column):
                if name:
                    log.warning("%s: column %s is empty, and is passed over", sheet.path, name)
                    empty.append(name)
            elif end == 0 and sheet.names and _INDEX.fullmatch(name or "") and _are_digits(column):
                passed.append("the index")
                sheet = replace(sheet, row_numbers=sheet.numbers(kept[:1], are_samples=False)[:, 0])
            else:
                break
            kept.pop(end)
    names = sheet.names and [sheet.names[column] for column in kept]
    columns = [sheet.columns[column] for column in kept]
    return replace(sheet, names=names, columns=columns, passed_over=passed, empty=empty)
