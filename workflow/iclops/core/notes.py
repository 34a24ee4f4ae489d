"""What was taken from each of the user's files, and what was passed over.

Readers write to this `log`, and each line starts with the file's path. The commands show every
line. A Python program sees the warnings alone, unless it configures logging.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

log = logging.getLogger("iclops.read")

_LISTED = 6


class Note(NamedTuple):
    is_warning: bool
    text: str

    def __str__(self) -> str:
        return f"warning: {self.text}" if self.is_warning else f"Read {self.text}"


@contextmanager
def listening(hear: Callable[[Note], None]) -> Iterator[None]:
    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            hear(_note(record))

    log.setLevel(logging.INFO)
    log.addHandler(listener := Listener())
    try:
        yield
    finally:
        log.removeHandler(listener)


@contextmanager
def withheld() -> Iterator[list[Note]]:
    """Collect the notes, and keep them from every listener."""
    notes: list[Note] = []

    def keep(record: logging.LogRecord) -> bool:
        notes.append(_note(record))
        return False

    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)


def _note(record: logging.LogRecord) -> Note:
    return Note(record.levelno >= logging.WARNING, record.getMessage())


class Printer:
    """Prints each note once, although planning may read a file many times."""

    def __init__(self) -> None:
        self.said: set[Note] = set()

    def __call__(self, note: Note) -> None:
        if note not in self.said:
            self.said.add(note)
            print(note, file=sys.stderr)


def listed(items: Iterable[object]) -> str:
    """The first few items, and the number of the others."""
    names = list(map(str, items))
    more = f" and {len(names) - _LISTED:,} more" if names[_LISTED:] else ""
    return ", ".join(names[:_LISTED]) + more


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"
