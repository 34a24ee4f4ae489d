"""Samples whose rows have weights, and how some of their rows are picked without chance."""

from typing import NamedTuple, Self

import numpy as np


class Weighted(NamedTuple):
    points: np.ndarray
    mass: np.ndarray
    """Positive, with the sum 1."""

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Rows without weight are left out."""
        if weights is None:
            return cls(points, np.full(len(points), 1 / len(points)))
        mass = weights / weights.max()
        kept = mass > 1e-12
        return cls(points[kept], mass[kept] / mass[kept].sum())

    @property
    def mean(self) -> np.ndarray:
        return self.points[0] + self.mass @ (self.points - self.points[0])

    @property
    def spread(self) -> float:
        """The root mean square of the distances from the mean, without overflow."""
        centred = self.points - self.mean
        centred /= (size := np.abs(centred).max()) or 1.0
        return float(size * np.sqrt(self.mass @ np.einsum("ij,ij->i", centred, centred)))

    @property
    def effective_size(self) -> float:
        """The number of rows of equal weight that tell a mean as well (Kish)."""
        return float(1 / (self.mass @ self.mass))

    def ordered(self) -> Self:
        """By the distance from the mean, which no rotation, shift, scaling or shuffle changes.

        Only points at equal distances are ordered by a fixed direction, which a rotation changes.
        """
        centred = self.points - self.mean
        centred /= np.abs(centred).max() or 1.0
        distances = np.einsum("ij,ij->i", centred, centred)
        ties = centred @ np.sqrt(np.arange(2, centred.shape[1] + 2))
        order = np.lexsort([ties, distances.astype(np.float32)])
        return type(self)(self.points[order], self.mass[order])

    def thinned(self, size: int, offset: float = 0.5) -> Self:
        """At most `size` rows. A heavy row that is picked several times weighs that much more."""
        if len(self.points) <= size:
            return self
        rows, counts = np.unique(evenly(self.mass, size, offset), return_counts=True)
        return type(self)(self.points[rows], counts / size)


def evenly(weights: np.ndarray, count: int, offset: float) -> np.ndarray:
    """Systematic sampling: the rows at equal steps of weight, from `offset` of the first step."""
    total = np.cumsum(weights, dtype=np.float64)
    # The nudge keeps rounding from deciding between two rows of equal weight.
    return np.searchsorted(total[:-1], (np.arange(count) + offset + 1e-6) / count * total[-1])
