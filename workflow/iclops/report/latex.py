"""Tables for a paper. They need booktabs alone, and fit the text of LaTeX's `article` class."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, product
from typing import Any, NamedTuple

from iclops.report.latex_text import escaped
from iclops.report.numbers import SUPERSCRIPTS, measurement, number, typeset

# Widths are counted in digits of \footnotesize, and heights in lines.
_PAGE_WIDTH, _PAGE_HEIGHT = 80, 46
_GAP, _WIDEST_KEY = 1.9, 22
_WAITING_FLOATS = 16
"""LaTeX can hold only so many tables back for later pages."""
_PLAIN_DIGITS = {script: plain for plain, script in SUPERSCRIPTS.items()}
_NUMBER = re.compile(
    r"(?:[≤≥] )?(?:\((?=[^()]*\)×))?−?\d[\d,.]*(?: ± [\d,.]+\)?)?(?:×10)?[⁻⁰¹²³⁴-⁹]*"
)
_MATHS = str.maketrans(
    {"−": "-", "±": r"\pm", "×": r"{\times}", "≤": r"\le", "≥": r"\ge", ",": "{,}"}
)


def tables_latex(owner: str, tables: Iterable[Mapping[str, Any]]) -> str:
    """`owner` is the experiment or overlay, whose name makes the labels unique."""
    return _joined([part for table in tables for part in _table(owner, table)])


def _joined(floats: list[str]) -> str:
    runs = (floats[at : at + _WAITING_FLOATS] for at in range(0, len(floats), _WAITING_FLOATS))
    return "\\clearpage\n\n".join("\n".join(run) for run in runs)


class _Layout(NamedTuple):
    has_headings: bool
    """Whether the first column's values stand between the rows, to save room."""
    key_widths: list[float]
    blocks: list[range]
    """The columns of numbers that fit beside the keys at one time."""


def _table(owner: str, table: Mapping[str, Any]) -> Iterator[str]:
    """A table that is too wide is stacked in blocks of columns, and one too long is continued."""
    keys, header, rows = table["keys"], table["header"], table["rows"]
    layout = _layout(keys, header, rows)
    shown, heights = slice(int(layout.has_headings), keys), _heights(rows, keys, layout)
    sides = "".join(_wrapping(f"{0.53 * width:.1f}em") for width in layout.key_widths)
    tabulars, sizes = [], []
    for block, page in product(layout.blocks, _in_runs(heights, _PAGE_HEIGHT - 4)):
        body = []
        for value, group in groupby(rows[page.start : page.stop], key=lambda row: row[0]):
            if layout.has_headings:
                body.append([escaped(f"{header[0]}: {value}")])
            body += [[*map(escaped, r[shown]), *(_maths(r[at]) for at in block)] for r in group]
        top = [*map(escaped, header[shown]), *(_heading(header[at]) for at in block)]
        tabulars.append(_tabular(sides + "r" * len(block), top, body))
        sizes.append(4 + sum(heights[at] for at in page))
    for count, run in enumerate(_in_runs(sizes, _PAGE_HEIGHT)):
        parts = tabulars[run.start : run.stop]
        yield _floating(f"{owner}-{table['name']}", table["title"], count, parts)


def _layout(keys: int, header: list[str], rows: list[list[str]]) -> _Layout:
    columns = list(zip(header, zip(*rows, strict=True), strict=True))
    sides = [_key_width(name, cells) for name, cells in columns[:keys]]
    widths = [_number_width(name, cells) for name, cells in columns[keys:]]
    has_headings = keys > 2 and sum(sides) + sum(widths) + _GAP * len(header) > _PAGE_WIDTH
    if has_headings:
        sides = sides[1:]
    # The keys keep some room even beside a very long heading.
    for_keys = max(_WIDEST_KEY, _PAGE_WIDTH - max(widths) - _GAP * keys)
    sides = [min(1.0, for_keys / sum(sides)) * width for width in sides]
    room = _PAGE_WIDTH - sum(sides) - _GAP * (len(sides) - 1)
    runs = _in_runs([width + _GAP for width in widths], room)
    return _Layout(has_headings, sides, [range(keys + r.start, keys + r.stop) for r in runs])


def _heights(rows: list[list[str]], keys: int, layout: _Layout) -> list[int]:
    """The lines that each row takes, with the heading above it if it has one."""
    heights = []
    for place, row in enumerate(rows):
        cells = zip(row[int(layout.has_headings) : keys], layout.key_widths, strict=True)
        is_first = layout.has_headings and (not place or row[0] != rows[place - 1][0])
        lines = max(1, *(math.ceil(len(cell) / width) for cell, width in cells))
        heights.append(lines + 2 if is_first else lines)
    return heights


def _key_width(name: str, cells: Sequence[str]) -> float:
    """Capitals are wider than digits, which shows in a short word."""
    return min(_WIDEST_KEY, max(map(len, [*name.split(), *cells]), default=0) + 1.5)


def _number_width(name: str, cells: Sequence[str]) -> float:
    return max(len(name) + 1, *(0.96 * len(cell) for cell in cells))


def claims_latex(claims: Sequence[Mapping[str, Any]]) -> str:
    header = ["Item", "Claim", "Expected", r"Measured (95\% limits)", "Seeds", "Verdict"]
    shares = 0.13, 0.27, 0.12, 0.165, 0.06, 0.135
    columns = "".join(_wrapping(rf"{share}\linewidth") for share in shares)
    rows = list(map(_claim_row, claims))
    heights = [max(3, 1 + len(row[1]) // 21) for row in rows]
    title = "Claims, with † on those that hold for the untrained model too"
    return _joined(
        [
            _floating("claims", title, count, [_tabular(columns, header, [rows[n] for n in page])])
            for count, page in enumerate(_in_runs(heights, _PAGE_HEIGHT))
        ]
    )


def _claim_row(claim: Mapping[str, Any]) -> list[str]:
    failing = f" (fails on {claim['failing_shifts']})" if claim["failing_shifts"] else ""
    return [
        escaped(claim["item"] or claim["experiment"]),
        escaped(claim["claim"] + failing),
        _maths(typeset(claim["rule"])),
        _maths(measurement(claim["measured"], claim["low"], claim["high"])),
        number(claim["seeds"]) if claim["seeds"] else "",
        claim["verdict"] + (r"\dag" if claim["uninformative"] else ""),
    ]


def _in_runs(sizes: Sequence[float], room: float) -> list[range]:
    """Split the indices into runs, each of which fits the room or has one item."""
    starts, used = [0], 0.0
    for index, size in enumerate(sizes):
        if used and used + size > room:
            starts.append(index)
            used = 0
        used += size
    return list(map(range, starts, [*starts[1:], len(sizes)]))


def _wrapping(width: str) -> str:
    return rf"p{{{width}}}"


def _tabular(columns: str, header: list[str], rows: list[list[str]]) -> str:
    wrapped = columns.count("p{")

    def line(cells: list[str]) -> str:
        if not cells[1:]:  # a heading
            span = rf"\multicolumn{{{len(header)}}}{{@{{}}p{{0.6\linewidth}}}}"
            return rf"\addlinespace{span}{{\itshape {cells[0]}}} \tabularnewline"
        ragged = [rf"\raggedright {cell}" if cell else "" for cell in cells[:wrapped]]
        return " & ".join([*ragged, *cells[wrapped:]]) + r" \tabularnewline"

    body = [r"\toprule", line(header), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *body, r"\end{tabular}"])


def _floating(name: str, title: str, page: int, tabulars: list[str]) -> str:
    # Any other letter is spelt by its number, which keeps two names apart.
    label = re.sub(r"[^\w.+-]", lambda letter: f"u{ord(letter[0]):x}", name, flags=re.ASCII)
    return "\n".join(
        [
            r"\begin{table}[tbp]",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{5pt}",
            rf"\caption{{{escaped(title)}{' (continued)' if page else ''}.}}",
            rf"\label{{tab:{label}{f'-{page + 1}' if page else ''}}}",
            "\n\\par\\medskip\n".join(tabulars),
            "\\end{table}\n",
        ]
    )


def _heading(cell: str) -> str:
    return f"${cell.translate(_MATHS)}$" if re.fullmatch(r"m = [\d,]+", cell) else escaped(cell)


def _maths(cell: str) -> str:
    """Set the numbers in a cell that we wrote, such as `(2.71 ± 0.05)×10⁻⁵`."""

    def formula(found: re.Match[str]) -> str:
        text = re.sub(
            "[⁻⁰¹²³⁴-⁹]+", lambda power: f"^{{{power[0].translate(_PLAIN_DIGITS)}}}", found[0]
        )
        return f"${text.translate(_MATHS)}$"

    return _NUMBER.sub(formula, cell)
