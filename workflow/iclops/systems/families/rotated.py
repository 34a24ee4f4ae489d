import numpy as np

from iclops.systems.families._spectral import Spectral

_BLOCK = 2**16  # entries that QR copies at once


class Rotated(Spectral):
    """Symmetric matrices U D Uᵀ, where U is a uniformly random rotation and D is diagonal."""

    sentence = (
        "A = U D Uᵀ of size d = {dim}, with U a uniformly random rotation, and D diagonal with "
        "entries from U({low}, {high})"
    )

    def sample(self, rng: np.random.Generator, count: int, test: bool = False) -> np.ndarray:
        matrices = rng.standard_normal((count, self.dim, self.dim))
        spectra = rng.uniform(self.low, self.high, (count, 1, self.dim))
        size = max(1, _BLOCK // self.dim**2)
        for part in (slice(start, start + size) for start in range(0, count, size)):
            # The signs that QR leaves undetermined cancel in U D Uᵀ.
            rotations = np.linalg.qr(matrices[part]).Q
            matrices[part] = rotations * spectra[part] @ rotations.mT
        return matrices
