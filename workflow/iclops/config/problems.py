"""What is wrong with a config, and at which key."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from iclops.config.document import KeyPath

_PLAIN = {"missing": "this key is required", "model_type": "expected keys and values"}


class ConfigProblem(Exception):
    def __init__(self, *problems: tuple[KeyPath, str]) -> None:
        super().__init__(*problems)
        self.problems = problems


def problems_of(error: ValidationError) -> ConfigProblem:
    problems = []
    for detail in error.errors():
        message = _PLAIN.get(detail["type"]) or detail["msg"].removeprefix("Value error, ")
        if message.startswith("Input should"):
            message = f"{message.removeprefix('Input ')}; got {repr(detail['input'])[:60]}"
        problems.append((detail["loc"], message))
    return ConfigProblem(*problems)


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Problems raised inside lie under these keys."""
    try:
        yield
    except (ValidationError, ConfigProblem) as error:
        found = problems_of(error) if isinstance(error, ValidationError) else error
        raise ConfigProblem(*(((*keys, *inner), text) for inner, text in found.problems)) from None
