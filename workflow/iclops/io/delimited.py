"""Split a text table into columns, whatever its delimiter, title lines and padding."""

import csv
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log
from iclops.io import headers
from iclops.io.layout import (
    CLASS_NAMES,
    Row,
    Shape,
    find_delimiter,
    is_nearly_a_number,
    is_number,
    split,
    trimmed,
)
from iclops.io.lines import Lines, each_line, first_and_last_lines
from iclops.io.sheet import Sheet
from iclops.io.text import read_text

_HEADER = re.compile(r'(?:[^"\n]|(?<![^,;\t|])"[^"]{0,200}"(?=[,;\t|\n]))*+(?=\n)')


def read_delimited(path: Path, expected_width: int | None) -> Sheet:
    """`expected_width` settles whether `1,5` is one number or two."""
    lines = Lines(
        _with_header_on_one_line(read_text(path).replace("\u2212", "-").replace("\uff0e", "."))
    )
    try:
        delimiter, shape = _layout(path, lines, expected_width)
        text, numbers = lines.rows(), lines.row_numbers()
        above = shape.above_the_data(path, (split(line, delimiter) for line in each_line(text)))
        if len(above) == len(numbers):
            raise IclopsError(f"{path}: no row holds numbers")
        titles = dict(zip(numbers[: len(above)].tolist(), above, strict=True))
        numbers = numbers[len(above) :]
        start = 1 + sum(len(line) + 1 for line in islice(each_line(text), len(above)))
        columns = _split_by_arrow(text, start, delimiter, len(numbers))
        if columns is None:
            rows = [split(line, delimiter) for line in each_line(text, start)]
            columns = _evened_out(path, rows, shape.width, numbers)
    except csv.Error as error:
        raise IclopsError(f"{path}: {error}") from error

    header = _header(path, titles, lines, int(numbers[0]), columns, delimiter, shape)
    names = header and [*header, *[""] * len(columns)][: len(columns)]
    sheet = Sheet(path, names, columns, numbers, _passed_over(list(titles), lines))
    return headers.without_padding(sheet if names else headers.with_numbered_header(sheet))


def _header(
    path: Path,
    titles: dict[int, Row],
    lines: Lines,
    first_row: int,
    columns: list[pa.ChunkedArray],
    delimiter: str,
    shape: Shape,
) -> Row | None:
    """The columns' names, which leave the `titles` or the comments. Doubtful lines are named."""
    line, header = headers.take_header(titles, columns, shape) or (first_row, None)
    titles.pop(line, None)
    cells = [header[column] for column in shape.numeric] if header else []
    if header and all(map(is_nearly_a_number, cells)) and not all(map(is_number, cells)):
        log.warning("%s, line %d: '%s' is taken as the header", path, line, listed(header))
    for number, comment in reversed(lines.comments().items()):
        if header is None and number < first_row:
            header = headers.commented_header(comment, delimiter, shape)
            if header:
                del lines.aside[number]
    for number, row in titles.items():
        if number > line or (shape.width > 1 and delimiter != " " and shape.fits(row)):
            log.warning("%s, line %d: '%s' is passed over, as a title", path, number, listed(row))
    return header


def _with_header_on_one_line(text: str) -> str:
    """Empty lines take the place of the line breaks in quoted names, to keep the lines' numbers."""
    header = _HEADER.match(text)
    if not header or "\n" not in header[0]:
        return text
    return header[0].replace("\n", " ") + "\n" * header[0].count("\n") + text[header.end() :]


def _layout(path: Path, lines: Lines, expected_width: int | None) -> tuple[str, Shape]:
    """The delimiter and the shape of a row. Comments that prove to be rows are put back."""
    text, comments = lines.rows(), lines.comments()
    first, last = first_and_last_lines(text)
    last = last or list(comments.values())  # every class may start with #
    if not last:
        raise IclopsError(f"{path}: the file holds no rows")
    delimiter = find_delimiter(path, first + last, last, expected_width)

    def shape_of(first: list[str], last: list[str]) -> Shape:
        return Shape.of(*([split(line, delimiter) for line in end] for end in (last, first)))

    shape = shape_of(first, last)
    if rows := _rows_among_comments(path, comments, delimiter, shape):
        lines.aside = {number: line for number, line in lines.aside.items() if number not in rows}
        shape = shape_of(*first_and_last_lines(lines.rows()))
    return delimiter, shape


def _rows_among_comments(
    path: Path, comments: dict[int, str], delimiter: str, shape: Shape
) -> set[int]:
    """The lines that start with # because their class does, as in `#blue team,1,2`."""
    classes = {row[0] for row in shape.sample if not row[0].startswith("#")}
    holds_classes = 0 not in shape.numeric or any(r[0].lower() in CLASS_NAMES for r in shape.sample)
    rows, doubtful = set(), []
    for number, line in comments.items():
        row = split(line, delimiter) if line.count('"') % 2 == 0 else []
        if shape.fits(row) and any(map(is_number, row[1:])):
            commented_out = row[0].lstrip("# ") in classes or (delimiter, row[0]) == (" ", "#")
            commented_out |= row[0].startswith("# ")
            if holds_classes and not commented_out:
                rows.add(number)
            elif delimiter != " ":
                doubtful.append(number)
    if doubtful:
        log.warning(
            "%s: rows that start with # are taken as comments: line %s", path, listed(doubtful)
        )
    return rows


def _split_by_arrow(
    text: str, start: int, delimiter: str, rows: int
) -> list[pa.ChunkedArray] | None:
    """The columns of the text from `start` on, as text. None unless its rows are of one length."""
    if text.find('"', start) >= 0 and (delimiter == " " or text.find(' "', start) >= 0):
        return None  # Arrow would keep these quotation marks
    if delimiter == " ":
        text, start = text[start - 1 :].replace("\t", " "), 1
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace("\n ", "\n").replace(" \n", "\n")
    names = [str(index) for index, _ in enumerate(split(next(each_line(text, start)), delimiter))]
    # Arrow gets a copy, since its threads abort the process if they hold Python's memory at exit.
    copy = pa.BufferOutputStream()
    copy.write(memoryview(text.encode())[len(text[:start].encode()) :])
    try:
        table = pyarrow.csv.read_csv(
            copy.getvalue(),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.columns if len(table) == rows else None


def _evened_out(
    path: Path, rows: list[Row], width: int, lines: np.ndarray
) -> list[pa.ChunkedArray]:
    """The columns of rows that differ only in their empty last cells. Any other is named."""
    usual = int(np.bincount([len(row) for row in rows]).argmax())
    for number, row in zip(lines, rows, strict=True):
        if len(row) < width or len(trimmed(row)) > max(width, usual):
            found = len(trimmed(row))
            raise IclopsError(f"{path}, line {number}: {found} values, but other rows have {width}")
    count = max(width, *(len(trimmed(row)) for row in rows))
    padded = ([*row, *[""] * count][:count] for row in rows)
    return [pa.chunked_array([column], pa.string()) for column in zip(*padded, strict=True)]


def _passed_over(titles: list[int], lines: Lines) -> list[str]:
    comments = len(lines.comments())
    empty = len(lines.aside) - comments
    found = {
        f"{'lines' if titles[1:] else 'line'} {listed(titles)} (title)": titles,
        counted(comments, "comment"): comments,
        counted(empty, "empty row"): empty,
    }
    return [text for text, is_there in found.items() if is_there]
