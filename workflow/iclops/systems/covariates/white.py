from typing import TYPE_CHECKING

import numpy as np

from iclops.systems.covariance import Sampler
from iclops.systems.covariates._elliptical import Elliptical
from iclops.systems.family import Systems

if TYPE_CHECKING:
    from iclops.pde.space import Space
    from iclops.systems.families._pde import Pde


class White(Elliptical):
    """White noise. The covariance of x is the identity, or for a PDE the mass matrix."""

    sentence = "x is white noise: its covariance Σ is I for matrices, and the mass matrix for a PDE"

    def _spread(self, tasks: Systems) -> np.ndarray:
        return np.linalg.cholesky(tasks.mass())

    def factor_on(self, space: "Space", size: int) -> np.ndarray:
        return np.linalg.cholesky(space.full_mass.toarray())

    def _whole_loads(self, tasks: "Pde") -> Sampler:
        """Independent noise at each quadrature point has the mass matrix as its covariance."""
        form = tasks.built.mass
        roots = np.sqrt(form.weights)

        def load(rng: np.random.Generator) -> np.ndarray:
            parts = [each.T @ (roots * rng.standard_normal(len(roots))) for each in form.operators]
            return np.sum(parts, axis=0)

        return lambda rng, count: np.array([load(rng) for _ in range(count)])
