"""The laws that are a Gaussian, but for their mean and the length of each sample."""

from abc import abstractmethod

import numpy as np

from iclops.core.settings import refuse
from iclops.systems.covariance import Covariates, Sampler
from iclops.systems.family import Systems


class Elliptical(Covariates):
    mean: float = 0
    """The mean of each coordinate of x. For a PDE it must be 0."""

    @property
    def _is_gaussian(self) -> bool:
        return not self.mean

    @abstractmethod
    def _spread(self, tasks: Systems) -> np.ndarray:
        """Any F for which F Fᵀ is the covariance."""

    def _standard(self, rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
        """Samples with the mean 0 and the covariance I."""
        return rng.standard_normal((count, dim))

    def factor(self, tasks: Systems) -> np.ndarray:
        means = np.full((tasks.size, int(bool(self.mean))), self.mean)
        return np.hstack([self._spread(tasks), means])

    def sampler(self, tasks: Systems) -> Sampler:
        spread = self._spread(tasks)
        return lambda rng, count: self.mean + self._standard(rng, count, tasks.size) @ spread.T

    def check_suits(self, tasks: Systems) -> None:
        if self.mean and tasks.norm != "l2":
            refuse(("mean", "a PDE's loads have the mean 0, unless the covariates are your own"))
        if abs(self.mean) > 1e6:
            refuse(("mean", "beyond 10⁶, rounding would hide the spread of x"))
