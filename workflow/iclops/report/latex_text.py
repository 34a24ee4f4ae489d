"""Escape any text, so that LaTeX prints that very text."""

import re
import unicodedata

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "`": r"\`{}", '"': r'\texttt{"}',
    "≤": r"$\le$", "≥": r"$\ge$", "±": r"$\pm$", "×": r"$\times$", "→": r"$\to$", "−": "$-$",
    "⁻": "$^-$", "√": r"$\surd$", "∞": r"$\infty$", "≈": r"$\approx$", "≠": r"$\ne$",
    "‖": r"$\|$", "∇": r"$\nabla$", "∂": r"$\partial$", "′": "$'$", "·": r"$\cdot$",
    "†": r"\dag{}", "°": r"$^\circ$", "µ": r"$\mu$", "ε": r"$\varepsilon$", "ϵ": r"$\epsilon$",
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


def escaped(text: str) -> str:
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
