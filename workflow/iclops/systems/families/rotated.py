import numpy as np

from iclops.systems.families._spectral import Spectral, rotated


class Rotated(Spectral):
    """Symmetric matrices U D Uᵀ, where U is a uniformly random rotation and D is diagonal."""

    sentence = (
        "A = U D Uᵀ of size d = {dim}, with U a uniformly random rotation, and D diagonal with "
        "entries from U({low}, {high})"
    )

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rotated(rng, count, self.dim, self.low, self.high)
