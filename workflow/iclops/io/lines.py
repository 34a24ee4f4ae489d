"""Tell a text table's rows from its comments and empty lines, without splitting the whole text."""

import re
import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np

_NO_COMMENT = "|".join(
    [
        r"N/A|[A-Z/0]+[!?]",  # a spreadsheet's error
        r"\w+[,;\t][-+]?[\d.]",  # a class such as #1
        r"[,;|][^,;|\n]|\t(.*\t)?(class|label)\b",  # a header whose first name is #
    ]
)
# An empty row, Excel's hint at the delimiter, or a comment.
_ASIDE = re.compile(
    r'\n(?![-\d])([ \t,;|"]*|[ \t]*"?sep=."?[ \t]*'
    rf"|[ \t]*#(?!{_NO_COMMENT})(?P<comment>.*))(?=\n)"
)
_SAMPLE = 200


class Lines:
    def __init__(self, text: str) -> None:
        # Every line has a line break on each side, which makes the search for them quick.
        self.text = "".join(["\n", text, "" if text.endswith("\n") else "\n"])
        self.aside: dict[int, re.Match[str]] = {}
        """The lines that are no rows, by their numbers."""
        number, position = 1, 0
        for found in _ASIDE.finditer(self.text):
            number += self.text.count("\n", position, found.start())
            self.aside[number], position = found, found.start()

    def comments(self) -> dict[int, str]:
        return {n: line[1] for n, line in self.aside.items() if line["comment"] is not None}

    def rows(self) -> str:
        """The text without the lines that are set aside."""
        cuts = [0, *(end for line in self.aside.values() for end in line.span()), len(self.text)]
        return "".join(
            self.text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True)
        )

    def row_numbers(self) -> np.ndarray:
        everything = np.arange(1, self.text.count("\n"), dtype=np.int32)
        return np.delete(everything, np.fromiter(self.aside, int) - 1)


def each_line(text: str, start: int = 0, end: int = sys.maxsize) -> Iterator[str]:
    return (line[0] for line in re.compile(".+").finditer(text, start, end))


def first_and_last_lines(text: str) -> tuple[list[str], list[str]]:
    """No line is in both, so a short text has last lines only."""
    start = len(text) - 1
    for _ in range(_SAMPLE):
        start = max(0, text.rfind("\n", 0, start))
    return list(islice(each_line(text, end=start), _SAMPLE)), list(each_line(text, start))
