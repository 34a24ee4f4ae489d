import numpy as np

from iclops.systems.families._spectral import Spectral


class Diagonal(Spectral):
    """Random diagonal matrices. They commute, so they are not
    [diverse](linear-systems.md#diversity)."""

    sentence = "A is diagonal, of size d = {dim}, with entries from U({low}, {high})"

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.uniform(self.low, self.high, (count, 1, self.dim)) * np.eye(self.dim)
