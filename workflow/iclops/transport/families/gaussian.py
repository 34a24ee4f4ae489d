from typing import Self

import numpy as np
from pydantic import model_validator

from iclops.core.settings import Count, Range, refuse
from iclops.core.weights import Arrays
from iclops.transport.family import TransportFamily


class Gaussian(TransportFamily):
    """Gaussian targets with a diagonal covariance. The optimal map is x ↦ mean + √variance · x."""

    sentence = (
        "a Gaussian in d = {dim} dimensions, whose coordinates are independent, with means {mean}"
        " and variances {variance}; U(a, b) is drawn uniformly for each task. One variance serves"
        " all coordinates: {isotropic}. Of those numbers, k = {intrinsic_dim} vary between tasks"
    )

    optimal = True

    mean: Range = Range(low=0, high=0)
    """Each coordinate of a target's mean: a number, or `{low, high}` to draw it uniformly."""
    variance: Range = Range(low=1, high=1)
    """A target's variance in each coordinate: a number, or `{low, high}` to draw it uniformly."""
    isotropic: bool = False
    """Whether all coordinates of a target share one variance."""
    intrinsic_dim: Count | None = None
    """How many parameters vary between tasks. The means of the first coordinates are counted first,
    and then their variances. The others stay in the middle of their ranges. By default all vary."""

    @model_validator(mode="after")
    def _not_singular(self) -> Self:
        if self.variance.low <= 0:
            refuse(("variance", "must be positive, or the covariance is singular"))
        if (self.intrinsic_dim or 0) > (free := sum(self.free_counts)):
            refuse(("intrinsic_dim", f"these ranges let only {free} numbers vary"))
        return self

    @property
    def free_counts(self) -> tuple[int, int]:
        """How many means and how many variances the ranges allow to vary."""
        means = self.dim if self.mean.low < self.mean.high else 0
        variances = 1 if self.isotropic else self.dim
        return means, variances if self.variance.low < self.variance.high else 0

    def draw(self, rng: np.random.Generator) -> Arrays:
        mean = rng.uniform(self.mean.low, self.mean.high, self.dim)
        variance = rng.uniform(self.variance.low, self.variance.high, self.dim)
        if self.intrinsic_dim:
            means = min(self.intrinsic_dim, self.free_counts[0])
            mean[means:] = (self.mean.low + self.mean.high) / 2
            variance[self.intrinsic_dim - means :] = (self.variance.low + self.variance.high) / 2
        return {"mean": mean, "variance": np.where(self.isotropic, variance[0], variance)}

    def push(self, task: Arrays, noise: np.ndarray) -> np.ndarray:
        return task["mean"] + np.sqrt(task["variance"]) * noise
