from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from iclops.core.settings import NonNegative, check_order
from iclops.pde.field import MOST_MODES, Expansion, RandomField


class Piecewise(RandomField):
    """A field that is constant on each cell of a regular grid, with independent uniform values."""

    sentence = (
        "piecewise constant, with values from U({low}, {high}) on a grid of {cells} along each axis"
    )

    low: NonNegative = 1
    """The least value that a cell can have."""
    high: NonNegative = 2
    """The greatest value that a cell can have."""
    cells: Annotated[int, Field(ge=1, le=64)] = 5
    """The number of cells along each axis. With 1, the field is a random constant."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        check_order(self.low, self.high)
        return self

    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        return rng.uniform(self.low, self.high, (count, self.cells**axes))

    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        cell = np.clip((points * self.cells).astype(int), 0, self.cells - 1)
        return draws[:, cell @ self.cells ** np.arange(points.shape[1])]

    def expansion(self, points: np.ndarray, extent: np.ndarray, component: int) -> Expansion:
        """Log-normal, with the same mean and variance."""
        variance = np.log1p(((self.high - self.low) / (self.typical or 1)) ** 2 / 12)
        centre = np.full(len(points), self.typical * np.exp(-variance / 2))
        if not variance or (count := self.cells ** len(extent)) > MOST_MODES:
            return Expansion(centre, np.empty((len(points), 0)), np.sqrt(variance))
        return Expansion(centre, self.values(np.sqrt(variance) * np.eye(count), points).T)

    def boxes(self, axes: int) -> int:
        return self.cells

    @property
    def typical(self) -> float:
        return (self.low + self.high) / 2

    @property
    def can_vanish(self) -> bool:
        return self.low == 0
