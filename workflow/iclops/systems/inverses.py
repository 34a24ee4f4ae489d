"""The solution operators G = A⁻¹ of many matrices."""

import numpy as np

from iclops.core.arrays import invert

_FEWEST_COMPILED = 2**18  # entries; fewer would not repay the start of numba
_LARGEST_COMPILED = 64


def is_compiled(count: int, size: int) -> bool:
    """Whether `inverses` tries compiled code on so many matrices of this size."""
    return count * size**2 >= _FEWEST_COMPILED and size <= _LARGEST_COMPILED


def inverses(matrices: np.ndarray, where: str, before: int = 0) -> np.ndarray:
    """What `invert` gives, and sooner if the matrices are many, small and positive definite."""
    if is_compiled(*matrices.shape[:2]):
        from iclops.systems.definite_inverse import definite_inverses

        if (found := definite_inverses(matrices)) is not None:
            return found
    return invert(matrices, where, before)
