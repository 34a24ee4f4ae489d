"""Checks of arrays that name what is wrong with them."""

from math import prod
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log

_WORST_CONDITION = 1e13
_IMAGINARY = 1e-5  # of the greatest real part
MOST_DENSE = 5 * 10**8  # the entries of sparse matrices, once they are dense


def real(array: np.ndarray, where: str) -> np.ndarray:
    """A masked value becomes NaN. Imaginary parts are dropped if they are only rounding."""
    if isinstance(array, np.ma.MaskedArray) and array.dtype.kind in "biufc":
        array = (array + 0.0).filled(np.nan)
    if array.dtype.kind == "c" and array.size:
        if np.abs(array.imag).max() > _IMAGINARY * np.abs(array.real).max():
            raise IclopsError(
                f"{where}: expected real numbers, found {array.dtype} with imaginary parts; save "
                "the two parts as real arrays"
            )
        log.info("%s: took the real part, since the imaginary parts are only rounding", where)
        return array.real
    if array.dtype.kind not in "biuf":
        raise IclopsError(f"{where}: expected real numbers, found {array.dtype}")
    return array


def made_dense(sparse: Any, where: str) -> np.ndarray:
    if (size := prod(sparse.shape)) > MOST_DENSE:
        raise IclopsError(
            f"{where}: made dense, it would have {size:,} entries; the limit is {MOST_DENSE:,}"
        )
    if hasattr(sparse, "check_format"):
        try:
            sparse.check_format(full_check=True)  # a wrong index would crash `toarray`
        except ValueError as error:
            raise IclopsError(f"{where}: the sparse matrix is damaged ({error})") from error
    return sparse.toarray()


def invert(matrices: np.ndarray, where: str, before: int = 0) -> np.ndarray:
    """The solution operators G = A⁻¹. A matrix that has none is named; `before` precede these."""
    if not np.isfinite(matrices).all():
        index, row, _ = np.argwhere(~np.isfinite(matrices))[0]
        raise IclopsError(f"{where}: matrix {before + index + 1}, row {row + 1} is not finite")
    inverses, sound = _inverses(matrices)
    # Rows or columns of unlike size, such as a penalty of 1e30, do not make a matrix singular.
    for index in np.flatnonzero(~sound):
        rows = largest_entries(matrices[index], axis=1)
        columns = largest_entries(matrices[index] / rows, axis=0)
        (inverse,), (is_sound,) = _inverses((matrices[index] / rows / columns)[None])
        if not is_sound:
            raise IclopsError(f"{where}: matrix {before + index + 1} is singular, or too nearly so")
        inverses[index] = inverse / columns.T / rows.T
    return inverses


def _inverses(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses, and whether each can be trusted. If one matrix has none, none is trusted."""
    try:
        inverses = np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.empty_like(matrices), np.zeros(len(matrices), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        condition = np.linalg.norm(matrices, axis=(1, 2)) * np.linalg.norm(inverses, axis=(1, 2))
    return inverses, condition < _WORST_CONDITION


def largest_entries(matrix: np.ndarray, axis: int = 1) -> np.ndarray:
    """The largest magnitude in each row, or column, to divide by. One of zeros gets 1."""
    sizes = np.abs(matrix).max(axis=axis, keepdims=True)
    return np.where(sizes > 0, sizes, 1)
