"""Tables as CSV and as LaTeX (booktabs)."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "`": r"\`{}", '"': r'\texttt{"}',
    "≤": r"$\le$", "≥": r"$\ge$", "±": r"$\pm$", "×": r"$\times$", "→": r"$\to$", "−": "$-$",
    "⁻": "$^-$", "√": r"$\surd$", "∞": r"$\infty$", "≈": r"$\approx$", "≠": r"$\ne$",
    "‖": r"$\|$", "∇": r"$\nabla$", "∂": r"$\partial$", "′": "$'$", "·": r"$\cdot$",
    "°": r"$^\circ$", "µ": r"$\mu$", "ε": r"$\varepsilon$", "ϵ": r"$\epsilon$",
    **{letter: f"$^{digit}$" for digit, letter in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{letter: f"$_{digit}$" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧο", "ABEZHIKMNOPTYXo", strict=True)),
}  # fmt: skip
_GREEK = "αβγδζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
# What pdfLaTeX sets without any package: these, and the Latin letters under these accents.
_KNOWN = "ßæÆœŒøØłŁı¡¿§¶©£€–—‘’“”…"
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_ACCENTED = re.compile(f"[a-zA-Z][{''.join(_ACCENTS)}]")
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


def tables_latex(tables: Iterable[Mapping[str, Any]]) -> str:
    return "\n".join(_latex(table["title"], table["header"], table["rows"]) for table in tables)


def claims_latex(claims: Iterable[Mapping[str, Any]]) -> str:
    rows = [[c["item"], c["claim"], c["rule"], measurement(c), c["verdict"]] for c in claims]
    header = ["Item", "Claim", "Expected", "Measured (95% interval)", "Verdict"]
    return _latex("Claims", header, rows, r"lp{0.3\linewidth}lll")


def measurement(claim: Mapping[str, Any]) -> str:
    return f"{claim['measured']:.3g} ({claim['low']:.3g} to {claim['high']:.3g})"


def _latex(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], columns: str = ""
) -> str:
    lines = [" & ".join(map(_escaped, row)) + r" \\" for row in [header, *rows]]
    begin = rf"\begin{{tabular}}{{{columns or 'l' * len(header)}}}"
    body = [begin, r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule", r"\end{tabular}"]
    return "\n".join([r"\begin{table}", rf"\caption{{{_escaped(title)}}}", *body, "\\end{table}\n"])


def _escaped(text: str) -> str:
    letters = "".join(map(_letter, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", letters)  # two hyphens would become a dash


def _letter(letter: str) -> str:
    if letter in _LATEX:
        return _LATEX[letter]
    if letter.isspace() or unicodedata.category(letter) in ("Cc", "Cs"):
        return " "
    if letter.isascii() or letter in _KNOWN:
        return letter
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.title() if letter.isupper() else name.lower()}$"
    if _ACCENTED.fullmatch(parts := unicodedata.normalize("NFD", letter)):
        return letter if ord(letter) < 0x100 else f"\\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    # XeLaTeX and LuaLaTeX take any letter. pdfLaTeX would stop, so it prints the letter's number.
    return rf"\ifdefined\Umathcode {letter}\else{{[U+{ord(letter):04X}]}}\fi{{}}"
