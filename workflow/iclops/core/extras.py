"""Packages that few users need, which are the extras of pyproject.toml."""

from collections.abc import Iterator
from contextlib import contextmanager

from iclops.core.errors import IclopsError


def lacking(package: str, extra: str) -> str:
    return f"this needs {package}, of iclops's extra `{extra}`; run `pip install {package}`"


@contextmanager
def needing(package: str, extra: str) -> Iterator[None]:
    """Around the import of such a package."""
    try:
        yield
    except ImportError as error:
        raise IclopsError(lacking(package, extra)) from error
