import numpy as np

from iclops.core.settings import refuse
from iclops.systems.covariates._elliptical import Elliptical
from iclops.systems.family import Systems


class Equicorrelated(Elliptical):
    """Each coordinate of x has variance 1, and every two have the same correlation."""

    sentence = "x is Gaussian, with unit variances and the correlation ρ = {rho}"

    rho: float = 0
    """The correlation between two coordinates. For matrices of size d, it must lie strictly between
    −1/(d − 1) and 1."""

    def _spread(self, tasks: Systems) -> np.ndarray:
        return np.linalg.cholesky((1 - self.rho) * np.eye(tasks.size) + self.rho)

    def check_suits(self, tasks: Systems) -> None:
        super().check_suits(tasks)
        least = -1 / max(1, tasks.size - 1)
        if not least + 1e-12 < self.rho < 1 - 1e-12:
            message = f"the covariance is singular; rho must lie strictly between {least:.4g} and 1"
            refuse(("rho", message))
