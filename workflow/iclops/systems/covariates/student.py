from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.systems.covariates.equicorrelated import Equicorrelated
from iclops.systems.family import Systems


class Student(Equicorrelated):
    """Heavy tails: the multivariate Student t, scaled to the covariance of `white`."""

    sentence = (
        "x has the multivariate Student law with {dof} degrees of freedom, scaled to the "
        "covariance of white noise, and the correlation ρ = {rho}"
    )

    dof: Annotated[float, Field(gt=2)] = 5
    """The degrees of freedom. Fewer give heavier tails, and with 4 or fewer a sample's covariance
    has an infinite variance."""

    @property
    def _is_gaussian(self) -> bool:
        return False

    def _spread(self, tasks: Systems) -> np.ndarray:
        """Without a correlation, a PDE's loads have the covariance of white noise."""
        return np.linalg.cholesky(tasks.mass()) @ super()._spread(tasks)

    def _standard(self, rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
        lengths = np.sqrt((self.dof - 2) / rng.chisquare(self.dof, (count, 1)))
        return lengths * rng.standard_normal((count, dim))
