from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.systems.covariates.equicorrelated import Equicorrelated


class Student(Equicorrelated):
    """Heavy tails: the multivariate Student t, scaled so that each coordinate has variance 1."""

    sentence = (
        "x has the multivariate Student law with {dof} degrees of freedom, scaled to unit "
        "variances, and the correlation ρ = {rho} between any two coordinates"
    )

    dof: Annotated[float, Field(gt=2)] = 5
    """The degrees of freedom. Fewer give heavier tails, and with 4 or fewer a sample's covariance
    has an infinite variance."""

    @property
    def _is_gaussian(self) -> bool:
        return False

    def _standard(self, rng: np.random.Generator, count: int, dim: int) -> np.ndarray:
        lengths = np.sqrt((self.dof - 2) / rng.chisquare(self.dof, (count, 1)))
        return lengths * rng.standard_normal((count, dim))
