"""Check Matrix Market files for SciPy, which alone would take `4.0D+01` for 4 and `1/3` for 1."""

import io
import re
from pathlib import Path
from typing import Any

from scipy.io import mmread

from iclops.core.errors import IclopsError
from iclops.core.notes import log
from iclops.core.settings import MAX_DIM
from iclops.io.text import read_text

_BANNER = re.compile(
    r"%%?matrixmarket +matrix +(coordinate|array) +([\w-]+)"
    r" +(general|symmetric|skew-symmetric|hermitian)"
)
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf|infinity)"
_INDEX = r"\+?\d{1,9}"

Lines = list[tuple[int, str]]
"""Lines of text, each with its number in the file."""


def read_market(path: Path) -> list[Any]:
    """The file's matrices, sparse or dense. Files that were joined end to end give one each."""
    sections: list[Lines] = []
    for number, line in enumerate(read_text(path).lower().replace("\t", " ").split("\n"), start=1):
        if re.match(" *%%?matrixmarket", line):
            sections.append([(number, line.strip())])
        elif content := line.partition("%")[0].strip():
            if not sections:
                raise IclopsError(f"{path}, line {number}: expected %%MatrixMarket before this")
            sections[-1].append((number, content))
    if not sections:
        raise IclopsError(f"{path}: the file holds no matrix")
    return [_matrix(path, lines) for lines in sections]


def _matrix(path: Path, lines: Lines) -> Any:
    where = f"{path}, line {lines[0][0]}"
    if not (banner := _BANNER.match(lines[0][1])) or len(lines) < 2:
        raise IclopsError(
            f"{where}: expected a line such as '%%MatrixMarket matrix coordinate real general', "
            "and then the size"
        )
    layout, field, symmetry = banner.groups()
    if field not in ("real", "double", "integer", "unsigned-integer", "pattern"):
        raise IclopsError(f"{where}: expected real numbers, found {field}")
    is_sparse, entries = layout == "coordinate", lines[2:]
    _check_lines(path, lines[1:2], [_INDEX] * (3 if is_sparse else 2))
    rows, columns, *stated = map(int, lines[1][1].split())
    if not 1 <= columns <= MAX_DIM:
        raise IclopsError(f"{where}: matrices of size {columns}; the limit is {MAX_DIM}")
    if symmetry != "general" and rows != columns:
        raise IclopsError(f"{where}: a {symmetry} matrix must be square")
    diagonal = -rows if symmetry == "skew-symmetric" else rows
    dense = rows * columns if symmetry == "general" else (rows * columns + diagonal) // 2
    if len(entries) != (count := stated[0] if is_sparse else dense):
        raise IclopsError(f"{where}: {count} entries are promised, but {len(entries)} follow")
    indices, values = [_INDEX] * (2 * is_sparse), [] if field == "pattern" else [_NUMBER]
    _check_lines(path, entries, indices + values)
    body = "\n".join(line for _, line in lines[1:]).replace("+", "").replace("d", "e")
    # An integer field is read as real, since files put 1.9 under that name.
    header = f"%%MatrixMarket matrix {layout} {'real' if values else field}"
    try:
        matrix = mmread(io.BytesIO(f"{header} {symmetry}\n{body}\n".encode()))
    except (ValueError, OverflowError) as error:
        cause = re.sub(r"^Line (\d+): ", "", str(error))
        raise IclopsError(f"{where}: not a sound Matrix Market matrix ({cause})") from error
    if is_sparse:
        _check_repeats(path, entries, symmetry)
    return matrix


def _check_lines(path: Path, lines: Lines, parts: list[str]) -> None:
    pattern = re.compile(" +".join(parts))
    for number, line in lines:
        if not pattern.fullmatch(line):
            raise IclopsError(
                f"{path}, line {number}: expected {len(parts)} plain numbers, found '{line[:60]}'"
                + ("; numbers take a decimal point, not a comma" if "," in line else "")
            )


def _check_repeats(path: Path, entries: Lines, symmetry: str) -> None:
    """SciPy adds up the entries that share a place, and mirrors those of a symmetric matrix."""
    places = {tuple(map(int, line.split()[:2])) for _, line in entries}
    mirrored = ((row, column) for row, column in places if row < column and (column, row) in places)
    if symmetry != "general" and (first := min(mirrored, default=None)):
        row, column = first
        raise IclopsError(
            f"{path}: a {symmetry} file lists one triangle, but this has both ({row}, {column}) "
            f"and ({column}, {row}); if it is the whole matrix, write `general` in its first line"
        )
    if repeated := len(entries) - len(places):
        log.warning(
            "%s: %d entries repeat the place of another, and are added to it", path, repeated
        )
