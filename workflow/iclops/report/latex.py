"""Tables for a paper. They need booktabs and longtable, and fit LaTeX's `article` class."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from iclops.report.latex_text import escaped
from iclops.report.numbers import SUPERSCRIPTS, measurement, number, typeset

# Widths are counted in digits of \footnotesize, and heights in lines.
_PAGE_WIDTH, _PAGE_HEIGHT = 80, 46
_GAP, _WIDEST_KEY = 1.9, 22
_WAITING_FLOATS = 16
"""LaTeX can hold only so many tables back for later pages."""
_STYLE = r"\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{5pt}"
_PLAIN_DIGITS = {script: plain for plain, script in SUPERSCRIPTS.items()}
_NUMBER = re.compile(
    r"(?:[≤≥] )?(?:\((?=[^()]*\)×))?−?\d[\d,.]*(?: ± [\d,.]+\)?)?(?:×10)?[⁻⁰¹²³⁴-⁹]*"
)
_MATHS = str.maketrans(
    {"−": "-", "±": r"\pm", "×": r"{\times}", "≤": r"\le", "≥": r"\ge", ",": "{,}"}
)


def tables_latex(owner: str, tables: Iterable[Mapping[str, Any]]) -> str:
    """`owner` is the experiment or overlay, whose name makes the labels unique."""
    parts = [_table(owner, table) for table in tables]
    runs = (parts[at : at + _WAITING_FLOATS] for at in range(0, len(parts), _WAITING_FLOATS))
    return "\\clearpage\n\n".join("\n".join(run) for run in runs)


def _table(owner: str, table: Mapping[str, Any]) -> str:
    """A table that is too wide is stacked in blocks of columns."""
    keys, header, rows = table["keys"], table["header"], table["rows"]
    columns = list(zip(header, zip(*rows, strict=True), strict=True))
    sides = [_key_width(name, cells) for name, cells in columns[:keys]]
    widths = [_number_width(name, cells) + _GAP for name, cells in columns[keys:]]
    # To save room, the first column's values may stand between the rows, as headings.
    has_headings = keys > 2 and sum(sides) + sum(widths) + _GAP * keys > _PAGE_WIDTH
    shown = slice(int(has_headings), keys)
    # The keys keep some room even beside a very long heading.
    for_keys = max(_WIDEST_KEY, _PAGE_WIDTH - max(widths) - _GAP * (keys - 1))
    sides = [min(1.0, for_keys / sum(sides[shown])) * width for width in sides[shown]]

    blocks, height = [], 0
    for block in _in_runs(widths, _PAGE_WIDTH - sum(sides) - _GAP * (len(sides) - 1)):
        body = [[*map(escaped, header[shown]), *map(_heading, header[keys:][block])]]
        for value, group in groupby(rows, key=lambda row: row[0]):
            if has_headings:
                body.append([escaped(f"{header[0]}: {value}")])
                height += 2
            for row in group:
                body.append([*map(escaped, row[shown]), *map(_maths, row[keys:][block])])
                lengths = zip(map(len, row[shown]), sides, strict=True)
                height += max(1, *(math.ceil(length / width) for length, width in lengths))
        blocks.append(body)
    key_widths = [f"{0.53 * width:.1f}em" for width in sides]
    return _environment(f"{owner}-{table['name']}", table["title"], key_widths, blocks, height)


def _key_width(name: str, cells: Sequence[str]) -> float:
    """Capitals are wider than digits, which shows in a short word."""
    return min(_WIDEST_KEY, max(map(len, [*name.split(), *cells]), default=0) + 1.5)


def _number_width(name: str, cells: Sequence[str]) -> float:
    return max(len(name) + 1, *(0.96 * len(cell) for cell in cells))


def claims_latex(claims: Sequence[Mapping[str, Any]]) -> str:
    header = ["Item", "Claim", "Expected", r"Measured (95\% limits)", "Seeds", "Verdict"]
    shares = 0.13, 0.27, 0.12, 0.165, 0.06, 0.135
    widths = [rf"{share}\linewidth" for share in shares]
    rows = list(map(_claim_row, claims))
    height = sum(max(3, 1 + len(row[1]) // 21) for row in rows)
    title = "Claims, with † on those that hold for the untrained model too"
    return _environment("claims", title, widths, [[header, *rows]], height)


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


def _in_runs(sizes: Sequence[float], room: float) -> list[slice]:
    """Split the indices into runs, each of which fits the room or has one item."""
    starts, used = [0], 0.0
    for index, size in enumerate(sizes):
        if used and used + size > room:
            starts.append(index)
            used = 0
        used += size
    return list(map(slice, starts, [*starts[1:], len(sizes)]))


def _environment(
    name: str, title: str, widths: list[str], blocks: list[list[list[str]]], height: int
) -> str:
    """A float if the rows' height fits a page, since longtable refuses a page of two columns.

    Each block is a header and its rows. The first columns wrap at these widths.
    """
    # Any other letter is spelt by its number, which keeps two names apart.
    label = re.sub(r"[^\w.+-]", lambda letter: f"u{ord(letter[0]):x}", name, flags=re.ASCII)
    caption = rf"\caption{{{escaped(title)}.}}\label{{tab:{label}}}"
    is_long = height + 4 * len(blocks) > _PAGE_HEIGHT
    lines: list[str] = []
    for header, *rows in blocks:
        columns = "".join(f"p{{{w}}}" for w in widths) + "r" * (len(header) - len(widths))
        head = [r"\toprule", _line(header, header, widths), r"\midrule"]
        body = [*(_line(row, header, widths) for row in rows), r"\bottomrule"]
        if is_long:
            first = [] if lines else [rf"{caption}\\", *head, r"\endfirsthead"]
            # Each longtable takes a number, and the blocks of one table share theirs.
            lines += [r"\addtocounter{table}{-1}"] if lines else []
            lines += [rf"\begin{{longtable}}{{@{{}}{columns}@{{}}}}", *first, *head, r"\endhead"]
            lines += [*body, r"\end{longtable}"]
        else:
            lines += [r"\par\medskip"] if lines else []
            lines += [rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *head, *body, r"\end{tabular}"]
    if is_long:  # a float that is still waiting would overfill a longtable's page
        return "\n".join([r"\clearpage\begingroup" + _STYLE, *lines, "\\endgroup\n"])
    return "\n".join([r"\begin{table}[tbp]\centering" + _STYLE, caption, *lines, "\\end{table}\n"])


def _line(cells: list[str], header: list[str], widths: list[str]) -> str:
    if not cells[1:]:  # a heading, which stays on the page of its first row
        span = rf"\multicolumn{{{len(header)}}}{{@{{}}p{{0.6\linewidth}}}}"
        return rf"\addlinespace{span}{{\itshape {cells[0]}}} \tabularnewline*"
    ragged = [rf"\raggedright {cell}" if cell else "" for cell in cells[: len(widths)]]
    return " & ".join([*ragged, *cells[len(widths) :]]) + r" \tabularnewline"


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
