"""Split a text table into cells, whatever its delimiter, title lines and padding."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from iclops.common.errors import IclopsError
from iclops.files.text import read_text

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([ed][+-]?\d+)?|[+-]?(nan|inf|infinity)", re.I)
_MISSING = re.compile(r"|na|#?n/a|null|none|[?-]|#[a-z/0]+[!?]", re.I)
# Excel's delimiter hint, or a comment. Not a spreadsheet's #N/A, nor a class such as #1.
_REMARK = re.compile(r'\s*("?sep=."?\s*$|#(?!N/A|[A-Z/0]+[!?]|\w+[,;\t][-+]?[\d.]))')
_INDEX_HEADER = re.compile(r"|unnamed: 0(\.\d+)?|index", re.I)


@dataclass(frozen=True)
class Cells:
    header: list[str] | None
    rows: list[list[str]]
    lines: list[int]
    """The line of the file that each row came from."""


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def read_cells(path: Path, expected_width: int | None = None) -> Cells:
    """`expected_width` settles whether `1,5` is one number or two."""
    text = read_text(path).replace("\u2212", "-").replace("\uff0e", ".")
    numbered = [
        (number, line)
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip(' \t,;|"') and not _REMARK.match(line)
    ]
    if not numbered:
        raise IclopsError(f"{path}: the file holds no rows")
    delimiter = _delimiter(path, [line for _, line in numbered], expected_width)
    lines = [number for number, _ in numbered]
    rows = [_split(line, delimiter) for _, line in numbered]

    width = Counter(len(_trimmed(row)) for row in reversed(rows)).most_common(1)[0][0]
    first = next((index for index, row in enumerate(rows) if _holds_data(row, width)), None)
    if first is None:
        raise IclopsError(f"{path}: no row holds numbers")
    header = _trimmed(rows[first - 1]) if first else None
    rows, lines = rows[first:], lines[first:]
    if header and len(header) == width - 1 and _consecutive([row[0] for row in rows]):
        header = ["", *header]  # R, and a printed DataFrame, give the index no name at all
    if header and (len(header) != width or (width == 1 and " " in header[0])):
        header = None  # a title, with no header under it
    if header is None and rows[1:] and _counts_columns(path, lines[0], _trimmed(rows[0]), rows):
        header, rows, lines = _trimmed(rows[0]), rows[1:], lines[1:]

    for line, row in zip(lines, rows, strict=True):
        if len(row) < width or len(_trimmed(row)) > width:
            found = len(_trimmed(row))
            raise IclopsError(f"{path}, line {line}: {found} values, but other rows have {width}")
    rows = [row[:width] for row in rows]
    while width > 1 and _first_column_is_padding(header, rows):
        header, rows, width = header and header[1:], [row[1:] for row in rows], width - 1
    return Cells(header, rows, lines)


def _delimiter(path: Path, lines: list[str], expected_width: int | None) -> str | None:
    """The delimiter of the last rows, which are data even under a title. None means spaces."""
    tail = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in lines[-20:]]

    def usual(pattern: str) -> bool:
        return sum(re.fullmatch(pattern, line) is not None for line in tail) > len(tail) / 2

    for delimiter in (";", "\t", "|"):
        if usual(f".*{re.escape(delimiter)}.*"):
            return delimiter
    if not usual(".*,.*") or usual(r"([-+\d]+(,[-+\deE]+)? +)+[-+\d]+(,[-+\deE]+)?"):
        return None
    titled_pair = any("," in line and not _holds_data(line.split(","), 2) for line in lines[:3])
    if usual(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?") and not titled_pair:
        if expected_width is None:
            raise IclopsError(
                f"{path}: '{tail[-1]}' could be one number with a decimal comma, or two numbers; "
                "add a header row, or save with decimal points"
            )
        return None if expected_width == 1 else ","
    return ","


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _trimmed(row: list[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def _holds_data(row: list[str], width: int) -> bool:
    """Whether a row is no title or header. A faulty first row must not be dropped as one."""
    numbers = sum(map(is_number, row))
    words = sum(not is_number(cell) and not _MISSING.fullmatch(cell) for cell in row)
    if {"class", "label"} & set(map(str.lower, row)):
        return False
    return not words or (numbers >= words and len(_trimmed(row)) == width)


def _consecutive(cells: list[str]) -> bool:
    return any(cells == [str(n) for n in range(start, start + len(cells))] for start in (0, 1))


def _all_floats(rows: list[list[str]]) -> bool:
    """pandas writes every float with a point, so a bare integer speaks against such a header."""
    return not any(re.fullmatch(r"[-+]?\d+", cell) for row in rows[1:] for cell in row)


def _counts_columns(path: Path, line: int, row: list[str], rows: list[list[str]]) -> bool:
    """Whether a first row of `0, 1, 2` is the header that pandas gives unnamed columns."""
    numbers = [cell for cell in row if is_number(cell)]
    if numbers[:1] == ["1"] and len(numbers) > 2 and _consecutive(numbers) and _all_floats(rows):
        return True
    if not numbers or numbers != [str(n) for n in range(len(numbers))]:
        return False
    if not row[0] or _all_floats(rows):
        return True
    raise IclopsError(
        f"{path}, line {line}: '{' '.join(row)}' could be a header or a row of data; "
        "give the columns names"
    )


def _first_column_is_padding(header: list[str] | None, rows: list[list[str]]) -> bool:
    if not any(row[0] for row in rows):
        return True
    named_as_index = header is not None and _INDEX_HEADER.fullmatch(header[0]) is not None
    return named_as_index and all(row[0].isdigit() for row in rows)
