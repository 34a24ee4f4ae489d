"""Tables for a paper. They need booktabs alone, and fit the text of LaTeX's `article` class."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from iclops.report.latex_text import escaped
from iclops.report.numbers import SUPERSCRIPTS, measurement, number, typeset

_PAGE_LETTERS = 76
"""About as many letters of \\footnotesize as go across the text, each gap counting as two."""
_PAGE_LINES = 40
_LONGEST_KEY = 22
_PLAIN_DIGITS = {script: plain for plain, script in SUPERSCRIPTS.items()}
_NUMBER = re.compile(
    r"(?:[≤≥] )?(?:\((?=[^()]*\)×))?−?\d[\d,.]*(?: ± [\d,.]+\)?)?(?:×10)?[⁻⁰¹²³⁴-⁹]*"
)
_MATHS = str.maketrans(
    {"−": "-", "±": r"\pm", "×": r"{\times}", "≤": r"\le", "≥": r"\ge", ",": "{,}"}
)


def tables_latex(owner: str, tables: Iterable[Mapping[str, Any]]) -> str:
    """`owner` is the experiment or overlay, whose name makes the labels unique."""
    return "\n".join(part for table in tables for part in _table(owner, table))


def _table(owner: str, table: Mapping[str, Any]) -> Iterator[str]:
    """A table that is too wide is stacked in blocks of columns, and one too long is continued."""
    keys, header, rows = table["keys"], table["header"], table["rows"]
    widths = [2 + max(len(row[at]) for row in rows) for at in range(len(header))]
    for at, name in enumerate(header):
        widths[at] = max(widths[at], 2 + max(map(len, name.split() if at < keys else [name])))
    most = min(_LONGEST_KEY, (_PAGE_LETTERS - max(widths[keys:])) // max(1, keys))
    widths[:keys] = [min(width, max(most, 6)) for width in widths[:keys]]
    blocks = _in_runs(widths[keys:], _PAGE_LETTERS - sum(widths[:keys]))
    heights = [max(-(-len(c) // (w - 2)) for c, w in zip(row, widths, strict=True)) for row in rows]
    pages = _in_runs(heights, max(4, _PAGE_LINES // len(blocks) - 3))
    columns = "".join(_wrapping(f"{0.53 * (width - 2):.1f}em") for width in widths[:keys])
    for page_number, page in enumerate(pages):
        tabulars = [
            _tabular(
                columns + "r" * len(block),
                [*map(escaped, header[:keys]), *(_heading(header[keys + at]) for at in block)],
                [
                    [*map(escaped, rows[n][:keys]), *(_maths(rows[n][keys + at]) for at in block)]
                    for n in page
                ],
            )
            for block in blocks
        ]
        yield _floating(f"{owner}-{table['name']}", table["title"], page_number, tabulars)


def claims_latex(claims: Sequence[Mapping[str, Any]]) -> str:
    header = ["Item", "Claim", "Expected", r"Measured (95\% limits)", "Seeds", "Verdict"]
    shares = 0.11, 0.33, 0.11, 0.18, 0.06, 0.13
    columns = "".join(_wrapping(rf"{share}\linewidth") for share in shares)
    rows = list(map(_claim_row, claims))
    heights = [max(2, 1 + len(row[1]) // 27) for row in rows]
    title = "Claims, with † on those that hold for the untrained model too"
    return "\n".join(
        _floating("claims", title, count, [_tabular(columns, header, [rows[n] for n in page])])
        for count, page in enumerate(_in_runs(heights, _PAGE_LINES))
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


def _in_runs(sizes: list[int], room: int) -> list[range]:
    """Split the indices into runs, each of which fits the room or has one item."""
    starts, used = [0], 0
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
            r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}",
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
