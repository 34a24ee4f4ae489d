"""Split a text table into columns, whatever its delimiter, title lines and padding."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from iclops.common.errors import IclopsError
from iclops.common.notes import counted, listed, log
from iclops.files.layout import Row, Shape, find_delimiter, is_number, is_whole, split, trimmed
from iclops.files.sheet import Sheet
from iclops.files.text import read_text

# An empty row, Excel's delimiter hint, or a comment. Not a spreadsheet's #N/A, nor a class #1.
_ASIDE = re.compile(
    r'\n([ \t,;|"]*|[ \t]*"?sep=."?[ \t]*'
    r"|[ \t]*#(?!N/A|[A-Z/0]+[!?]|\w+[,;\t][-+]?[\d.])(?P<comment>.*))(?=\n)"
)
_INDEX_HEADER = re.compile(r"|unnamed: 0(\.\d+)?|index", re.I)
_SAMPLE = 200


@dataclass
class _Lines:
    """A file's lines, some of which are set aside. Each line follows a line break."""

    text: str
    aside: dict[int, re.Match[str]] = field(default_factory=dict)
    """The lines that are no rows, by their numbers."""

    def __post_init__(self) -> None:
        number, position = 1, 0
        for found in _ASIDE.finditer(self.text):
            number, position = (
                number + self.text.count("\n", position, found.start()),
                found.start(),
            )
            self.aside[number] = found

    def comments(self) -> dict[int, str]:
        return {n: line[1] for n, line in self.aside.items() if line["comment"] is not None}

    def numbers(self) -> np.ndarray:
        everything = np.arange(1, self.text.count("\n"), dtype=np.int32)
        return np.delete(everything, np.fromiter(self.aside, int) - 1)

    def kept(self) -> str:
        ends = [0, *(end for line in self.aside.values() for end in line.span()), len(self.text)]
        return "".join(
            self.text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True)
        )


def _each_line(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".+", text))


def _last_lines(text: str) -> list[str]:
    start = len(text) - 1
    for _ in range(_SAMPLE):
        start = max(0, text.rfind("\n", 0, start))
    return list(_each_line(text[start:]))


def read_delimited(path: Path, expected_width: int | None = None) -> Sheet:
    """`expected_width` settles whether `1,5` is one number or two."""
    try:
        sheet = _read(path, expected_width)
    except csv.Error as error:
        raise IclopsError(f"{path}: {error}") from error
    return _without_padding(sheet if sheet.names else _with_numbered_header(sheet))


def _read(path: Path, expected_width: int | None) -> Sheet:
    lines = _Lines(f"\n{read_text(path).rstrip(chr(10))}\n".replace("−", "-").replace("．", "."))
    text = lines.kept()
    last = _last_lines(text) or list(lines.comments().values())
    if not last:
        raise IclopsError(f"{path}: the file holds no rows")
    delimiter = find_delimiter(path, list(islice(_each_line(text), 3)), last, expected_width)
    sample = [split(line, delimiter) for line in last if line.count('"') % 2 == 0]
    shape = Shape.of(sample or [split(last[0], delimiter)])
    if rows := _rows_among_comments(path, lines.comments(), delimiter, shape):
        lines.aside = {n: line for n, line in lines.aside.items() if n not in rows}
        text = lines.kept()
        shape = Shape.of([split(line, delimiter) for line in _last_lines(text)])
    above = shape.above_the_data(split(line, delimiter) for line in _each_line(text))
    if above is None:
        raise IclopsError(f"{path}: no row holds numbers" if text.strip() else f"{path}: no rows")
    numbers, comments, aside = lines.numbers(), lines.comments(), len(lines.aside)
    del lines  # it holds a copy of the text
    start = sum(len(line) + 1 for line in islice(_each_line(text), len(above))) + 1
    titles, numbers = (
        dict(zip(numbers.tolist()[: len(above)], above, strict=True)),
        numbers[len(above) :],
    )
    body, text = text[start:], ""
    columns = _columns(path, body, delimiter, shape.width, numbers)

    header = _take_header(titles, columns, shape)
    if header is None and (comment := comments.get(int(numbers[0]) - 1)):
        header = _commented_header(comment, delimiter, shape)
    for number, row in titles.items():
        if shape.width > 1 and delimiter != " " and shape.fits(row):
            log.warning("%s, line %d: '%s' is passed over, as a title", path, number, listed(row))
    passed = [
        *([f"{'lines' if len(titles) > 1 else 'line'} {listed(titles)} (title)"] if titles else []),
        *([counted(len(comments), "comment")] if comments else []),
        *([counted(aside - len(comments), "empty row")] if aside > len(comments) else []),
    ]
    names = header and [*header, *[""] * len(columns)][: len(columns)]
    return Sheet(path, names, columns, numbers, passed)


def _rows_among_comments(
    path: Path, comments: dict[int, str], delimiter: str, shape: Shape
) -> set[int]:
    """The lines that start with # because their class does, as in `#blue team,1,2`."""
    classes = {row[0] for row in shape.sample if not row[0].startswith("#")}
    holds_classes = 0 not in shape.numeric or any(
        r[0].lower() in ("class", "label") for r in shape.sample
    )
    rows, doubtful = set(), []
    for number, line in comments.items():
        row = split(line, delimiter) if line.count('"') % 2 == 0 else []
        if shape.fits(row) and any(map(is_number, row[1:])):
            commented_out = row[0].lstrip("# ") in classes or (delimiter, row[0]) == (" ", "#")
            if holds_classes and not commented_out:
                rows.add(number)
            elif delimiter != " ":
                doubtful.append(number)
    if doubtful:
        log.warning(
            "%s: rows that start with # are taken as comments: line %s", path, listed(doubtful)
        )
    return rows


def _columns(
    path: Path, body: str, delimiter: str, width: int, lines: np.ndarray
) -> list[pa.ChunkedArray]:
    """Arrow splits rows of one length. Others are split one by one, to name any that is ragged."""
    if delimiter == " " and '"' not in body:
        body = body.replace("\t", " ")
        while "  " in body:
            body = body.replace("  ", " ")
    if ' "' not in body and (columns := _split_by_arrow(body, delimiter, len(lines))):
        return columns
    rows = [split(line, delimiter) for line in _each_line(body)]
    usual = int(np.bincount([len(row) for row in rows]).argmax())
    for number, row in zip(lines, rows, strict=True):
        if len(row) < width or len(trimmed(row)) > max(width, usual):
            found = len(trimmed(row))
            raise IclopsError(f"{path}, line {number}: {found} values, but other rows have {width}")
    count = max(width, *(len(trimmed(row)) for row in rows))
    padded = ([*row, *[""] * count][:count] for row in rows)
    return [pa.chunked_array([column], pa.string()) for column in zip(*padded, strict=True)]


def _split_by_arrow(body: str, delimiter: str, rows: int) -> list[pa.ChunkedArray] | None:
    first = next(_each_line(body))
    names = [str(index) for index in range(len(next(csv.reader([first], delimiter=delimiter))))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != rows:
        return None
    # The spaces before a first column are no delimiter.
    return [c for c in table.columns if not _is_empty(c)] if delimiter == " " else table.columns


def _take_header(
    titles: dict[int, Row], columns: list[pa.ChunkedArray], shape: Shape
) -> Row | None:
    """The last row above the data that has a name for each column. It leaves the `titles`."""
    for number, row in reversed(titles.items()):
        names = trimmed(row)
        if len(names) == shape.width - 1 and _counts_rows(columns[0]):
            names = ["", *names]  # R, and a printed DataFrame, give the index no name at all
        if shape.width <= len(names) <= len(columns) and not (len(names) == 1 and " " in names[0]):
            del titles[number]
            return names
    return None


def _commented_header(comment: str, delimiter: str, shape: Shape) -> Row | None:
    """NumPy's savetxt writes a header as a comment."""
    names = [] if '"' in comment else split(comment.lstrip("# \t"), delimiter)
    are_names = len(set(names)) == len(names) == shape.width > 1
    return names if are_names and not any(map(is_number, names)) else None


def _counts_rows(column: pa.ChunkedArray) -> bool:
    return _are_digits(column) and _consecutive(column.to_pylist())


def _consecutive(cells: list[str]) -> bool:
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _are_digits(column: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, r"^\s*\d+\s*$")).as_py())


def _is_empty(column: pa.ChunkedArray) -> bool:
    if str(column[0].as_py()).strip():
        return False
    return not pc.any(pc.match_substring_regex(column, r"\S")).as_py()


def _with_numbered_header(sheet: Sheet) -> Sheet:
    """Take a first row of `0, 1, 2` for the header that pandas gives to unnamed columns."""
    row = trimmed([column[0].as_py().strip() for column in sheet.columns])
    numbers, where = list(filter(is_number, row)), sheet.place(0)
    if len(sheet) < 2 or not numbers or not all(map(is_whole, numbers)):
        return sheet
    below = [column[1:] for column in sheet.columns]
    # pandas writes every float with a point, so a bare integer speaks against a header.
    only_floats = not any(
        pc.any(pc.match_substring_regex(column, r"^\s*[-+]?\d+\s*$")).as_py() for column in below
    )
    from_zero = numbers == [str(n) for n in range(len(numbers))]
    if from_zero and not (only_floats or not row[0]):
        raise IclopsError(
            f"{where}: '{' '.join(row)}' could be a header or a row of data; give the columns names"
        )
    if not from_zero and not (only_floats and len(numbers) > 2 and _consecutive(numbers)):
        if only_floats and len(sheet) > 5 and len(set(numbers)) == len(numbers) > 1:
            log.warning(
                "%s: '%s' is taken as data; if it is a header, use words", where, listed(row)
            )
        return sheet
    if not from_zero:
        log.warning("%s: '%s' is taken as a header; if it is data, add one", where, listed(row))
    assert sheet.lines is not None
    passed = [*sheet.passed_over, f"line {sheet.lines[0]} (header)"]
    names = [*row, *[""] * len(below)][: len(below)]
    return Sheet(sheet.path, names, below, sheet.lines[1:], passed)


def _without_padding(sheet: Sheet) -> Sheet:
    """Drop the empty columns at either end, and the index that pandas or R writes first."""
    kept, passed = list(range(len(sheet.columns))), list(sheet.passed_over)

    def is_index(column: int) -> bool:
        named = sheet.names is not None and _INDEX_HEADER.fullmatch(sheet.names[column])
        return bool(named) and _are_digits(sheet.columns[column])

    for end in (-1, 0):
        while len(kept) > 1:
            if _is_empty(sheet.columns[kept[end]]):
                if sheet.names and (name := sheet.names[kept[end]]):
                    log.warning("%s: column %s is empty, and is passed over", sheet.path, name)
            elif end == 0 and is_index(kept[0]):
                passed.append("the index")
            else:
                break
            kept.pop(end)
    names = sheet.names and [sheet.names[column] for column in kept]
    return replace(sheet, names=names, columns=[sheet.columns[c] for c in kept], passed_over=passed)
