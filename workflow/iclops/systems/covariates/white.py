from typing import TYPE_CHECKING

import numpy as np

from iclops.systems.covariance import Covariates
from iclops.systems.family import Systems

if TYPE_CHECKING:
    from iclops.pde.space import Space


class White(Covariates):
    """White noise: the identity for matrices, and the mass matrix for a PDE's load vector."""

    def factor(self, tasks: Systems) -> np.ndarray:
        return np.linalg.cholesky(tasks.mass())

    def factor_on(self, space: "Space", size: int) -> np.ndarray:
        return np.linalg.cholesky(space.mass.matrix().toarray())
