"""The settings shared by the families that are described by their eigenvalues."""

from typing import Self

import numpy as np
from pydantic import model_validator

from iclops.core.settings import check_order, refuse
from iclops.systems.family import DrawnAtOnce, SystemFamily

_BLOCK = 2**16  # entries that QR copies at once


def rotated(rng: np.random.Generator, count: int, dim: int, low: float, high: float) -> np.ndarray:
    """Matrices U D Uᵀ, with uniformly random rotations and eigenvalues."""
    matrices = rng.standard_normal((count, dim, dim))
    spectra = rng.uniform(low, high, (count, 1, dim))
    size = max(1, _BLOCK // dim**2)
    for part in (slice(start, start + size) for start in range(0, count, size)):
        # The signs that QR leaves undetermined cancel in U D Uᵀ.
        rotations = np.linalg.qr(matrices[part]).Q
        matrices[part] = rotations * spectra[part] @ rotations.mT
    return matrices


class Spectral(DrawnAtOnce, SystemFamily):
    low: float = 1
    """The lower end of the range from which eigenvalues are drawn uniformly."""
    high: float = 2
    """The upper end of the eigenvalues' range. The range must not contain 0."""

    @model_validator(mode="after")
    def _invertible(self) -> Self:
        check_order(self.low, self.high)
        if self.low <= 0 <= self.high:
            refuse(("low", "the range of eigenvalues holds 0, so matrices would be singular"))
        return self
