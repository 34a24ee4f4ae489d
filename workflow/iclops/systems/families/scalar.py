import numpy as np

from iclops.systems.families._spectral import Spectral


class Scalar(Spectral):
    """Random multiples of the identity: the least [diverse](linear-systems.md#diversity) family."""

    sentence = "A = cI of size d = {dim}, with c from U({low}, {high})"

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.uniform(self.low, self.high, (count, 1, 1)) * np.eye(self.dim)
