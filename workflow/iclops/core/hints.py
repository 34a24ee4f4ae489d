"""Hints for a mistyped word."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggestion(word: object, choices: Iterable[str], most: int = 1) -> str:
    """The nearest misses for a mistyped word, or else the list of choices."""
    if not (known := sorted(choices)):
        return "there is none"
    spelt = {each.lower(): each for each in known}
    found = get_close_matches(str(word).lower(), spelt, most)
    near = " or ".join(f"'{spelt[each]}'" for each in found)
    return f"did you mean {near}?" if near else f"choose from {', '.join(known)}"
