from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.common.settings import NonNegative, refuse
from iclops.pde.field import sine_series
from iclops.pde.space import Space
from iclops.systems.covariance import Covariates
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.family import Systems


class Smooth(Covariates):
    """For a PDE: the source f ~ N(0, (−Δ + α)^−β), as a series of max(128, 4 · dim) sines."""

    alpha: NonNegative = 2
    """α."""
    beta: Annotated[float, Field(ge=0, le=8)] = 2
    """β. Smaller is rougher."""

    def factor(self, tasks: Systems) -> np.ndarray:
        assert isinstance(tasks, Elliptic)
        return self.factor_on(tasks.space.built, tasks.size)

    def factor_on(self, space: Space, size: int) -> np.ndarray:
        points = space.in_unit_box(space.mass.points)
        return space.load(sine_series(points, max(128, 4 * size), self.alpha, self.beta).T)

    def check_suits(self, tasks: Systems) -> None:
        if not isinstance(tasks, Elliptic):
            refuse(("family", "needs elliptic tasks"))
