"""What is wrong with a config, and at which key. Every check says so by `refuse`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.settings import KeyPath, refuse

_PLAIN = {"missing": "this key is required", "model_type": "expected keys and values"}


def problems_of(error: ValidationError) -> Iterator[tuple[KeyPath, str]]:
    for detail in error.errors():
        message = _PLAIN.get(detail["type"]) or detail["msg"].removeprefix("Value error, ")
        if message.startswith("Input should"):
            message = f"{message.removeprefix('Input ')}; got {repr(detail['input'])[:60]}"
        yield detail["loc"], message


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Problems raised inside lie under these keys."""
    try:
        yield
    except ValidationError as error:
        refuse(*(((*keys, *inner), text) for inner, text in problems_of(error)))


@contextmanager
def refused_at(*keys: str | int) -> Iterator[None]:
    """An `IclopsError` inside is a problem of the setting at these keys."""
    try:
        yield
    except IclopsError as error:
        refuse((keys, str(error)))


def check_among(name: str, known: Iterable[str], keys: KeyPath, problem: str) -> None:
    if name not in (choices := set(known)):
        refuse((keys, f"{problem} '{name}'; {suggestion(name, choices)}"))
