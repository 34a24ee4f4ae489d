from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from iclops.common.settings import Range, refuse
from iclops.common.weights import Arrays
from iclops.transport.family import TransportFamily


class Gaussian(TransportFamily):
    """Gaussian targets with a diagonal covariance. The optimal map is x ↦ mean + √variance · x."""

    optimal: ClassVar[bool] = True

    mean: Range = Range(low=0, high=0)
    """Each coordinate of the mean: a number or `{low, high}`."""
    variance: Range = Range(low=1, high=1)
    """Each variance: a number or `{low, high}`."""
    isotropic: bool = False
    """Draw one variance for all coordinates."""

    @model_validator(mode="after")
    def _not_singular(self) -> Self:
        if self.variance.low <= 0:
            refuse(("variance", "must be positive, or the covariance is singular"))
        return self

    def draw(self, rng: np.random.Generator) -> Arrays:
        mean = rng.uniform(self.mean.low, self.mean.high, self.dim)
        variance = rng.uniform(self.variance.low, self.variance.high, self.dim)
        return {"mean": mean, "variance": np.where(self.isotropic, variance[0], variance)}

    def push(self, task: Arrays, noise: np.ndarray) -> np.ndarray:
        return task["mean"] + np.sqrt(task["variance"]) * noise
