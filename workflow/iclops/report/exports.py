"""Tables as CSV and as LaTeX (booktabs)."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "\n": " ",
    "≤": r"$\le$", "≥": r"$\ge$", "±": r"$\pm$", "×": r"$\times$", "→": r"$\to$", "−": "$-$",
    "¹": "$^1$", "²": "$^2$", "⁻": "$^-$", "√": r"$\surd$", "∞": r"$\infty$",
    "α": r"$\alpha$", "β": r"$\beta$", "λ": r"$\lambda$", "ρ": r"$\rho$",
}  # fmt: skip


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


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
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in text)

    lines = [" & ".join(map(escaped, row)) + r" \\" for row in [header, *rows]]
    begin = rf"\begin{{tabular}}{{{columns or 'l' * len(header)}}}"
    body = [begin, r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule", r"\end{tabular}"]
    return "\n".join([r"\begin{table}", rf"\caption{{{escaped(title)}}}", *body, "\\end{table}\n"])
