from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from iclops.core.settings import NonNegative, Positive
from iclops.pde.field import (
    MOST_MODES,
    Expansion,
    RandomField,
    sine_series,
    smooth_boxes,
    wave_numbers,
)


class Lognormal(RandomField):
    """The field scale · exp(g), where g is Gaussian: g ~ N(0, amplitude² · (−Δ + α)^−β)."""

    sentence = (
        "{scale} · exp({amplitude} · g), where g is a Gaussian field with the covariance (−Δ + "
        "α)^−β, α = {alpha} and β = {beta} (a smaller β is rougher), on the domain's box with a "
        "margin of {margin}"
    )

    is_smooth: ClassVar[bool] = True

    scale: Positive = 1
    """The factor that multiplies exp(g). It is the field's median."""
    amplitude: NonNegative = 1
    """The factor that multiplies g. A larger one makes the field vary more."""
    alpha: NonNegative = 2
    """The shift α in the covariance of g. A larger α damps the longest waves most."""
    beta: NonNegative = 2
    """The exponent β in the covariance of g. A smaller β gives a rougher field."""
    modes: Annotated[int, Field(ge=1, le=4096)] = 64
    """The number of terms in the sine series of g."""
    margin: Annotated[float, Field(ge=0, le=10)] = 0
    """The sines vanish on the sides of their box, where the field is thus its `scale`. That box is
    larger than the mesh's by this share on each side. With 0.25, the field is random everywhere."""

    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        return rng.standard_normal((count, self.modes))

    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        series = self._series(points, self.modes)
        # In place and with the tasks adjacent in memory, which is how assembly reads them.
        values = series.T @ draws.T
        np.exp(values, out=values)
        values *= self.scale
        return values.T

    def expansion(self, points: np.ndarray, extent: np.ndarray, component: int) -> Expansion:
        count = min(self.modes, MOST_MODES) if self.amplitude else 0
        series = self._series(points, max(1, count))[:count]
        left_out = np.sum((np.pi * wave_numbers(self.modes, len(extent))[count:]) ** 2, axis=1)
        detail = self.amplitude * np.sqrt(np.sum((left_out + self.alpha) ** -self.beta))
        return Expansion(np.full(len(points), self.scale), series.T, detail)

    def _series(self, points: np.ndarray, count: int) -> np.ndarray:
        inside = (points + self.margin) / (1 + 2 * self.margin)
        return self.amplitude * sine_series(inside, count, self.alpha, self.beta)

    def boxes(self, axes: int) -> int:
        return smooth_boxes(self.modes, axes)

    def on_boundary(self, points: np.ndarray) -> np.ndarray:
        """The sines vanish on the box's sides, so a boundary lies in a box twice as large."""
        return 0.25 + points / 2

    @property
    def typical(self) -> float:
        return self.scale
