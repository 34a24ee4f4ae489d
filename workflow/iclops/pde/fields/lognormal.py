from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from iclops.common.settings import NonNegative, Positive
from iclops.pde.field import RandomField, sine_series, smooth_boxes


class Lognormal(RandomField):
    """scale · exp(g), with g ~ N(0, amplitude² · (−Δ + α)^−β)."""

    is_smooth: ClassVar[bool] = True

    scale: Positive = 1
    """The factor in front."""
    amplitude: NonNegative = 1
    """The factor on g."""
    alpha: NonNegative = 2
    """α."""
    beta: NonNegative = 2
    """β. Smaller is rougher."""
    modes: Annotated[int, Field(ge=1, le=4096)] = 64
    """Terms of g's sine series."""

    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        return rng.standard_normal((count, self.modes))

    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        series = self.amplitude * sine_series(points, self.modes, self.alpha, self.beta)
        # In place and with the tasks adjacent in memory, which is how assembly reads them.
        values = series.T @ draws.T
        np.exp(values, out=values)
        values *= self.scale
        return values.T

    def boxes(self, axes: int) -> int:
        return smooth_boxes(self.modes, axes)

    def on_boundary(self, points: np.ndarray) -> np.ndarray:
        """The sines vanish on the box's sides, so a boundary lies in a box twice as large."""
        return 0.25 + points / 2

    @property
    def typical(self) -> float:
        return self.scale
