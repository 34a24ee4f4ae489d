"""Split a text table into columns, whatever its delimiter, title lines and padding."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log
from iclops.io.headers import take_header, with_numbered_header, without_padding
from iclops.io.layout import CLASS_NAMES, SAMPLE, Layout, find_delimiter, is_number, split, trimmed
from iclops.io.sheet import Sheet
from iclops.io.text import read_text

_HEADER = re.compile(r'(?:[^"\n]|(?<![^,;\t|])"[^"]{0,200}"(?=[,;\t|\n]))*+(?=\n)')
_NO_COMMENT = "|".join(
    [
        r"N/A|[A-Z/0]+[!?]",  # a spreadsheet's error
        r"\w+[,;\t][-+]?[\d.]",  # a class such as #1
        r"[,;|][^,;|\n]|\t(.*\t)?(class|label)\b",  # a header whose first name is #
    ]
)
# An empty row, Excel's hint at the delimiter, or a comment.
_NO_ROW = re.compile(
    r'\n(?![-\d])([ \t,;|"]*|[ \t]*"?sep=."?[ \t]*'
    rf"|(?P<comment>[ \t]*#(?!{_NO_COMMENT}).*))(?=\n)"
)


def read_delimited(path: Path, expected_width: int | None) -> Sheet:
    """`expected_width` settles whether `1,5` is one number or two."""
    try:
        sheet = _sheet(path, _text(path), expected_width)
    except csv.Error as error:
        raise IclopsError(f"{path}: {error}") from error
    return without_padding(sheet if sheet.names else with_numbered_header(sheet))


def _text(path: Path) -> str:
    """Every line has a line break on each side, which makes the search for them quick."""
    text = read_text(path).replace("\u2212", "-").replace("\uff0e", ".")
    # Empty lines take the place of the line breaks in quoted names, to keep the lines' numbers.
    if (header := _HEADER.match(text)) and (breaks := header[0].count("\n")):
        text = header[0].replace("\n", " ") + "\n" * breaks + text[header.end() :]
    return "".join(["\n", text, "" if text.endswith("\n") else "\n"])


def _sheet(path: Path, text: str, expected_width: int | None) -> Sheet:
    """Lines go by their numbers. The text is not split into them, which would double the time."""
    aside, number, position = {}, 1, 0
    for line in _NO_ROW.finditer(text):
        number += text.count("\n", position, line.start())
        aside[number], position = line, line.start()
    comments = {number: line["comment"] for number, line in aside.items() if line["comment"]}
    empty, rows = len(aside) - len(comments), _without(text, aside.values())
    if not (sample := _sample(rows) or list(comments.values())):  # every class may start with #
        raise IclopsError(f"{path}: the file holds no rows")
    layout = Layout.of(sample, find_delimiter(path, sample, expected_width))
    if restored := _rows_among_comments(path, comments, layout):
        for number in restored:
            del aside[number], comments[number]
        rows = _without(text, aside.values())
        layout = Layout.of(_sample(rows), layout.delimiter)

    numbers = np.delete(np.arange(1, text.count("\n"), dtype=np.int32), np.fromiter(aside, int) - 1)
    above = layout.above_the_data(path, _lines(rows))
    titles = dict(zip(numbers[: len(above)].tolist(), above, strict=True))
    if not len(numbers := numbers[len(above) :]):
        raise IclopsError(f"{path}: no row holds numbers")
    start = 1 + sum(len(line) + 1 for line in islice(_lines(rows), len(above)))
    columns = _split_by_arrow(rows, start, layout.delimiter)
    if columns is None or len(columns[0]) != len(numbers):
        columns = _evened_out(path, _lines(rows, start), numbers, layout)
    header = take_header(path, titles, comments, int(numbers[0]), columns, layout)
    passed_over = {
        f"{'lines' if len(titles) > 1 else 'line'} {listed(titles)} (title)": titles,
        counted(len(comments), "comment"): comments,
        counted(empty, "empty row"): empty,
    }
    names = header and [*header, *[""] * len(columns)][: len(columns)]
    return Sheet(path, names, columns, numbers, [text for text, it in passed_over.items() if it])


def _lines(text: str, start: int = 0, end: int = sys.maxsize) -> Iterator[str]:
    return (line[0] for line in re.compile(".+").finditer(text, start, end))


def _without(text: str, lines: Iterable[re.Match[str]]) -> str:
    cuts = [0, *(end for line in lines for end in line.span()), len(text)]
    return "".join(text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))


def _sample(text: str) -> list[str]:
    """The first lines and the last ones, none of them twice."""
    start = len(text) - 1
    for _ in range(SAMPLE):
        start = max(0, text.rfind("\n", 0, start))
    return [*islice(_lines(text, end=start), SAMPLE), *_lines(text, start)]


def _rows_among_comments(path: Path, comments: dict[int, str], layout: Layout) -> list[int]:
    """The lines that start with # because their class does, as in `#blue team,1,2`."""
    firsts, is_spaced = {row[0] for row in layout.sample}, layout.delimiter == " "
    holds_classes = 0 not in layout.numeric or any(cell.lower() in CLASS_NAMES for cell in firsts)
    rows, doubtful = [], []
    for number, line in comments.items():
        row = split(line, layout.delimiter) if line.count('"') % 2 == 0 else []
        if layout.fits(row) and any(map(is_number, row[1:])):
            commented_out = row[0].lstrip("# ") in firsts or row[0].startswith("# ")
            if holds_classes and not (commented_out or (is_spaced and row[0] == "#")):
                rows.append(number)
            elif not is_spaced:
                doubtful.append(number)
    if doubtful:
        log.warning(
            "%s: rows that start with # are taken as comments: line %s", path, listed(doubtful)
        )
    return rows


def _split_by_arrow(text: str, start: int, delimiter: str) -> list[pa.ChunkedArray] | None:
    """The columns of the text from `start` on, as text. None unless its rows are of one length."""
    if text.find('"', start) >= 0 and (delimiter == " " or text.find(' "', start) >= 0):
        return None  # Arrow would keep these quotation marks
    if delimiter == " ":
        text, start = text[start - 1 :].replace("\t", " "), 1
        while "  " in text:
            text = text.replace("  ", " ")
        text = text.replace("\n ", "\n").replace(" \n", "\n")
    names = [str(index) for index, _ in enumerate(split(next(_lines(text, start)), delimiter))]
    # Arrow gets a copy, since its threads abort the process if they hold Python's memory at exit.
    copy = pa.BufferOutputStream()
    copy.write(memoryview(text.encode())[len(text[:start].encode()) :])
    try:
        return pyarrow.csv.read_csv(
            copy.getvalue(),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _evened_out(
    path: Path, lines: Iterable[str], numbers: np.ndarray, layout: Layout
) -> list[pa.ChunkedArray]:
    """The columns of rows that differ only in their empty last cells. Any other is named."""
    rows, width = [split(line, layout.delimiter) for line in lines], layout.width
    usual = int(np.bincount([len(row) for row in rows]).argmax())
    for number, row in zip(numbers, rows, strict=True):
        if len(row) < width or len(trimmed(row)) > max(width, usual):
            found = len(trimmed(row))
            raise IclopsError(f"{path}, line {number}: {found} values, but other rows have {width}")
    count = max(width, *(len(trimmed(row)) for row in rows))
    padded = ([*row, *[""] * count][:count] for row in rows)
    return [pa.chunked_array([column], pa.string()) for column in zip(*padded, strict=True)]
