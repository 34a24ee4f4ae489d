"""Tell a text table's rows from its comments and empty lines, without splitting the whole text."""

import re
from collections.abc import Iterator

import numpy as np

# An empty row, Excel's delimiter hint, or a comment. Not a spreadsheet's #N/A, nor a class #1.
_ASIDE = re.compile(
    r'\n([ \t,;|"]*|[ \t]*"?sep=."?[ \t]*'
    r"|[ \t]*#(?!N/A|[A-Z/0]+[!?]|\w+[,;\t][-+]?[\d.])(?P<comment>.*))(?=\n)"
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


def each_line(text: str, start: int = 0) -> Iterator[str]:
    return (line[0] for line in re.compile(".+").finditer(text, start))


def last_lines(text: str) -> list[str]:
    start = len(text) - 1
    for _ in range(_SAMPLE):
        start = max(0, text.rfind("\n", 0, start))
    return list(each_line(text, start))
