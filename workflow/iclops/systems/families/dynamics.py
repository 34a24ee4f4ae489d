from typing import Self

import numpy as np
from pydantic import model_validator

from iclops.core.settings import check_order, refuse
from iclops.systems.families._spectral import rotated
from iclops.systems.family import DrawnAtOnce, MapFamily


class Dynamics(DrawnAtOnce, MapFamily):
    """Stable linear dynamical systems, xₜ = W xₜ₋₁ + noise, with W = U D Uᵀ.

    U is a uniformly random rotation, and D is diagonal. The default covariates are `trajectory`,
    and the default `label_noise` is 1.
    """

    sentence = (
        "W = U D Uᵀ of size d = {dim}, with U a uniformly random rotation, and D diagonal with "
        "entries from U({low}, {high})"
    )

    low: float = 0.1
    """The lower end of the range from which eigenvalues are drawn uniformly. It is above −1."""
    high: float = 0.9
    """The upper end of that range. It is below 1."""

    @model_validator(mode="after")
    def _stable(self) -> Self:
        for key, value in (("low", self.low), ("high", self.high)):
            if abs(value) >= 1:
                refuse((key, "the system is unstable unless its eigenvalues lie between −1 and 1"))
        check_order(self.low, self.high)
        if self._output_size != self.dim:
            refuse(("outputs", "a dynamical system is square; leave this out"))
        return self

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return rotated(rng, count, self.dim, self.low, self.high)
