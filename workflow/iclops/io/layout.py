"""Tell a text table's delimiter, title and header from its first and last lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Self

from iclops.core.errors import IclopsError
from iclops.core.notes import listed

CLASS_NAMES = ("class", "label")
SAMPLE = 200
"""The number of lines that are looked at, at each end."""

_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)([ed][+-]?\d+)?|[+-]?(nan|inf|infinity)", re.I)
_MISSING = re.compile(r"|na|#?n/a|null|none|[?-]|#[a-z/0]+[!?]", re.I)
_NEARLY_A_NUMBER = re.compile(r"[<>≤≥~≈$€£(]* ?[-+]?[\d.,]+ ?[%)]?|\d+/\d+")  # <0.1, 5% or 1/3
_MEASUREMENT = re.compile(r"[-+]?(\d*[.,]\d|\d+[ ;]).*")  # 1.5 mm, or a row with another delimiter

Row = list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_nearly_a_number(cell: str) -> bool:
    return bool(_NEARLY_A_NUMBER.fullmatch(cell) or _MEASUREMENT.fullmatch(cell))


def is_whole(cell: str) -> bool:
    return re.fullmatch(r"[-+]?\d+", cell) is not None


def refuse_header(where: object, row: Row) -> NoReturn:
    raise IclopsError(
        f"{where}: '{listed(row)}' could be a header or a row of data; name the columns with words"
    )


def split(line: str, delimiter: str) -> Row:
    """A space as the delimiter stands for any run of spaces and tabs."""
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    cells = next(csv.reader([f"{line}\n"], delimiter=delimiter, skipinitialspace=True)) or [""]
    if cells[-1].endswith("\n"):
        raise csv.Error(f"a quotation mark is not closed on its line: {line[:60]}")
    return [cell.strip() for cell in cells]


def trimmed(row: Row) -> Row:
    """The row without the empty cells at its end."""
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return row[:end]


def find_delimiter(path: Path, lines: list[str], width: int | None) -> str:
    """The last lines are data even under a title. The expected `width` settles what `1,5` is."""
    tail = [re.sub(r'"[^"]*"', "0", line).strip(" ") for line in lines[-20:]]

    def usual(pattern: str) -> bool:
        return sum(re.fullmatch(pattern, line) is not None for line in tail) > len(tail) / 2

    # A class may hold a semicolon, as in `1.5,2.5,a;b`. No decimal comma stands beside a point.
    decimal = r"[-+]?\d*\.\d+(e[-+]?\d+)?"
    plain_commas = usual(rf"([^;\t|]*,)?{decimal},[^\d].*|.*,{decimal}") and not usual(r".*\t.*")
    for delimiter in () if plain_commas else ";\t|":
        if usual(f".*{re.escape(delimiter)}.*"):
            return delimiter
    if not usual(".*,.*") or usual(r"([-+\d]+(,[-+\deE]+)? +)+[-+\d]+(,[-+\deE]+)?"):
        return " "
    pair = Layout(",", 2, [], [])
    titles = [line.split(",") for line in lines[:3] if "," in line]
    titled_pair = any(not pair.is_data(row) or _class_name_in(row) is not None for row in titles)
    if usual(r"[-+]?\d+(,\d+([eE][-+]?\d+)?)?") and not titled_pair:
        if width is None:
            raise IclopsError(
                f"{path}: '{tail[-1]}' could be one number with a decimal comma, or two numbers; "
                "add a header row, or save with decimal points"
            )
        return " " if width == 1 else ","
    return ","


@dataclass(frozen=True)
class Layout:
    """What a row of data looks like."""

    delimiter: str
    width: int
    numeric: list[int]
    """The columns that mostly hold numbers."""
    sample: list[Row]

    @classmethod
    def of(cls, lines: list[str], delimiter: str) -> Self:
        """The last lines decide it. The first ones may show more classes."""
        last = [split(line, delimiter) for line in lines[-SAMPLE:]]
        first = [split(line, delimiter) for line in lines[:-SAMPLE][:SAMPLE]]
        width = Counter(len(trimmed(row)) for row in reversed(last)).most_common(1)[0][0]
        first, last = ([row for row in end if len(trimmed(row)) == width] for end in (first, last))
        with_numbers = [row for row in last if any(map(is_number, row))][-10:]
        numeric = [
            column
            for column in range(width)
            if 2 * sum(is_number(row[column]) for row in with_numbers) > len(with_numbers)
        ]
        return cls(delimiter, width, numeric, first + last)

    def fits(self, row: Row) -> bool:
        return len(trimmed(row)) == self.width

    def is_data(self, row: Row) -> bool:
        """Whether a row is plainly no title or header."""
        numbers = sum(map(is_number, row))
        words = sum(not is_number(cell) and not _MISSING.fullmatch(cell) for cell in row)
        if len(trimmed(row)) > self.width and self.numeric:  # a last column is mostly empty
            return not words or all(is_number(row[column]) for column in self.numeric)
        if not words or not self.fits(row):
            return not words
        return numbers >= words or bool(numbers and all(is_number(row[c]) for c in self.numeric))

    def is_a_header(self, row: Row) -> bool:
        return _class_name_in(row) is not None or not any(map(is_number, row))

    def _others(self, row: Row) -> list[Row]:
        others = list(self.sample)
        if row in others:
            others.remove(row)
        return others

    def repeats_a_class(self, row: Row) -> bool:
        """Whether one of a row's words stands in the same column of another row of data."""
        wordy = [c for c in range(min(len(row), self.width)) if c not in self.numeric and row[c]]
        others = [other for other in self._others(row) if any(map(is_number, other))]
        return any(row[column] == other[column] for column in wordy for other in others)

    def above_the_data(self, path: Path, lines: Iterable[str]) -> list[Row]:
        """The rows that are title or header."""
        above: list[Row] = []
        for row in (split(line, self.delimiter) for line in lines):
            if self.is_data(row):
                if self._is_a_header_of_numbers(path, row, above):
                    return [*above, row]
                break
            above.append(row)
        else:
            return above
        while above and self._is_faulty_data(
            above[-1], any(len(trimmed(row)) >= self.width for row in above[:-1])
        ):
            above.pop()
        return above

    def _is_a_header_of_numbers(self, path: Path, row: Row, above: list[Row]) -> bool:
        """A header such as `class,400,500` looks like data, and a class may be called `class`."""
        if (column := _class_name_in(row)) is None:
            return False
        # A header may lack the name of an index.
        headers = [each for each in above if self.width - len(trimmed(each)) in (0, 1) and each[1:]]
        others = [other for other in self._others(row) if self.is_data(other)]
        if all(_class_name_in(other) != column for other in others):
            return all(_class_name_in(header) is None for header in headers)
        if not headers:
            refuse_header(path, row)
        return False

    def _is_faulty_data(self, row: Row, under_a_header: bool) -> bool:
        """A row with a fault must be reported, and not be dropped as a title or a header."""
        numbers = list(filter(is_number, row))
        if _class_name_in(row) is not None:
            return False
        if under_a_header:
            return self.repeats_a_class(row) or any(map(is_nearly_a_number, row))
        if not numbers or not self.fits(row):
            return False
        return self.repeats_a_class(row) or not all(map(is_whole, numbers))


def _class_name_in(row: Row) -> int | None:
    return next((column for column, cell in enumerate(row) if cell.lower() in CLASS_NAMES), None)
