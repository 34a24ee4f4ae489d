from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.core.settings import NonNegative, refuse
from iclops.pde.field import sine_series
from iclops.pde.space import Space
from iclops.systems.covariance import Covariates, Sampler, gaussian
from iclops.systems.families._pde import Pde
from iclops.systems.family import Systems


class Smooth(Covariates):
    """For a PDE: x is the load vector of a Gaussian source term f ~ N(0, (−Δ + α)^−β).

    The source term is a series of max(128, 4d) sines, where d is the number of unknowns.
    """

    sentence = (
        "x is the load of a Gaussian source f with the covariance (−Δ + α)^−β, α = {alpha} and β "
        "= {beta}; Σ is the covariance of x"
    )

    alpha: NonNegative = 2
    """The shift α in the covariance of f. A larger α damps the longest waves most."""
    beta: Annotated[float, Field(ge=0, le=8)] = 2
    """The exponent β in the covariance of f. A smaller β gives a rougher source term."""

    def factor(self, tasks: Systems) -> np.ndarray:
        assert isinstance(tasks, Pde)
        return self.factor_on(tasks.built, tasks.size)

    def factor_on(self, space: Space, size: int) -> np.ndarray:
        return space.load(partial(self._series, space, max(128, 4 * size)), max(128, 4 * size))

    def _whole_loads(self, tasks: Pde) -> Sampler:
        return gaussian(self.factor_on(replace(tasks.built, modes=None), tasks.size))

    def _series(self, space: Space, modes: int, points: np.ndarray) -> np.ndarray:
        return sine_series(space.in_unit_box(points), modes, self.alpha, self.beta).T

    def check_suits(self, tasks: Systems) -> None:
        if not isinstance(tasks, Pde):
            refuse(("family", "needs the tasks of a PDE"))
