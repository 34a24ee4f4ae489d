import numpy as np

from iclops.core.settings import NonNegative
from iclops.pde.field import RandomField


class Constant(RandomField):
    """A field with the same value everywhere, and in every task."""

    sentence = "{value}"

    value: NonNegative = 1
    """The value of the field."""

    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        return np.full((count, 1), self.value)

    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        return np.broadcast_to(draws, (len(draws), len(points)))

    def boxes(self, axes: int) -> int:
        return 1

    @property
    def typical(self) -> float:
        return self.value

    @property
    def can_vanish(self) -> bool:
        return self.value == 0
