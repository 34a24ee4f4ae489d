"""Checks of arrays that name what is wrong with them."""

import numpy as np

from iclops.common.errors import IclopsError

_WORST_CONDITION = 1e13


def real(array: np.ndarray, where: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise IclopsError(f"{where}: expected real numbers, found {array.dtype}")
    return array


def invert(matrices: np.ndarray, where: str) -> np.ndarray:
    """The solution operators G = A⁻¹. A matrix that has none is named."""
    if not np.isfinite(matrices).all():
        index, row, _ = np.argwhere(~np.isfinite(matrices))[0]
        raise IclopsError(f"{where}: matrix {index + 1}, row {row + 1} is not finite")
    try:
        inverses = np.linalg.inv(matrices)
        condition = np.linalg.norm(matrices, axis=(1, 2)) * np.linalg.norm(inverses, axis=(1, 2))
    except np.linalg.LinAlgError:
        condition = np.linalg.cond(matrices)
    invertible = condition < _WORST_CONDITION
    if not invertible.all():
        raise IclopsError(
            f"{where}: matrix {invertible.argmin() + 1} is singular, or too nearly so"
        )
    return inverses
