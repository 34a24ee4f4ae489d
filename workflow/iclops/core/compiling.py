"""Compile functions with numba."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiled(*signature: str, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, which keeps the machine code on disk if it has a folder to write in."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(*signature, cache=True, **options)(function)
        except RuntimeError:  # neither the installation nor the home is writable
            return njit(*signature, **options)(function)

    return decorate
