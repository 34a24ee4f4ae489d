import numpy as np

from iclops.core.settings import Dimension, Positive
from iclops.systems.family import DrawnAtOnce, MapFamily


class Regression(DrawnAtOnce, MapFamily):
    """Linear regression, y = Wx, with independent Gaussian entries in W."""

    sentence = "W has k = {outputs} rows, d = {dim} columns, and entries from N(0, {scale}²)"

    outputs: Dimension = 1
    """The number k of outputs. With 1, y is a scalar."""
    scale: Positive = 1
    """The standard deviation of the entries."""

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rng.normal(0, self.scale, (count, self.outputs, self.dim))
