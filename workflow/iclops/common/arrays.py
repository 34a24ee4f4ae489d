"""Checks of arrays that name what is wrong with them."""

import numpy as np

from iclops.common.errors import IclopsError

_WORST_CONDITION = 1e13


def real(array: np.ndarray, where: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise IclopsError(f"{where}: expected real numbers, found {array.dtype}")
    return array


def invert(matrices: np.ndarray, where: str, before: int = 0) -> np.ndarray:
    """The solution operators G = A⁻¹. A matrix that has none is named; `before` precede these."""
    if not np.isfinite(matrices).all():
        index, row, _ = np.argwhere(~np.isfinite(matrices))[0]
        raise IclopsError(f"{where}: matrix {before + index + 1}, row {row + 1} is not finite")
    inverses, sound = _inverses(matrices)
    # Rows or columns of unlike size, such as a penalty of 1e30, do not make a matrix singular.
    for index in np.flatnonzero(~sound):
        rows = _largest(matrices[index], axis=1)
        columns = _largest(matrices[index] / rows, axis=0)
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


def _largest(matrix: np.ndarray, axis: int) -> np.ndarray:
    sizes = np.abs(matrix).max(axis=axis, keepdims=True)
    return np.where(sizes > 0, sizes, 1)
