"""Hints for a mistyped word."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: object, choices: Iterable[str]) -> str:
    """The near miss for a mistyped word, or else the list of choices."""
    known = sorted(choices)
    near = get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean '{near[0]}'?" if near else f"choose from {', '.join(known)}"
