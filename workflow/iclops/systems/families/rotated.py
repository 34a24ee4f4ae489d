import numpy as np

from iclops.systems.spectral import Spectral


class Rotated(Spectral):
    """A = U D Uᵀ, with U a uniformly random rotation and D diagonal."""

    def sample(self, rng: np.random.Generator, count: int, test: bool = False) -> np.ndarray:
        # The signs that QR leaves undetermined cancel in U D Uᵀ.
        rotations = np.linalg.qr(rng.standard_normal((count, self.dim, self.dim))).Q
        return rotations * rng.uniform(self.low, self.high, (count, 1, self.dim)) @ rotations.mT
