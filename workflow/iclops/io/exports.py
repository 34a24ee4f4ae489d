"""Tables as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)( ± [\d.e+-]+)?", re.I)


def inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = []
    for row in [header, *rows]:
        # With its own line ending, the writer quotes a cell that holds a carriage return too.
        csv.writer(line := io.StringIO()).writerow(map(inert, row))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)
