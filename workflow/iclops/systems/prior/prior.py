"""A Gaussian law of matrices.

The matrix M is A or G = A⁻¹. It takes a **source** u to a **target** v: y to x for A, and x to y
for G. Either way a pair is linear in M, so a Gaussian prior has a Gaussian posterior. The law is

    M = mean + Σₖ cₖ · componentₖ + E,

where the cₖ are standard normal, and the **remainder** E stands for all that the components miss.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Prior:
    """Model files store these fields under their names."""

    on_matrix: np.ndarray
    """Whether M is A."""
    columns: np.ndarray
    """Where each row's stored entries lie, as (d, width). If all rows are full, it is (1, d)."""
    mean: np.ndarray
    """Of shape (d, width)."""
    components: np.ndarray
    """Of shape (d, width, rank), the greatest first."""
    metric: np.ndarray
    """A square matrix T. Entry i of E u has the standard deviation remainder[i] · ‖T u‖."""
    remainder: np.ndarray

    @classmethod
    def untrained(cls, whitener: np.ndarray) -> Self:
        """No mean and no components. Its answer is the least-squares fit of least norm."""
        dim = len(whitener)
        columns = np.zeros((dim, 1), np.int64)
        nothing = np.zeros((dim, 1)), np.zeros((dim, 1, 0))
        return cls(np.array(False), columns, *nothing, whitener, np.ones(dim))

    @property
    def rank(self) -> int:
        return self.components.shape[2]

    def equation_noise(self, noise: np.ndarray) -> np.ndarray:
        """The variance of each entry of v − M u, as a column, from those of x and y (2, d)."""
        source, target = noise[::-1] if self.on_matrix else noise
        return (target + np.sum(self.mean**2 * source[self.columns], axis=1))[:, None]

    def cut_to(self, rank: int) -> Self:
        return replace(self, components=np.ascontiguousarray(self.components[..., :rank]))


def apply(entries: np.ndarray, columns: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Stored matrices (d, width, count) times sources (pairs, d), as (d, pairs, count)."""
    return sources.T[columns].mT @ entries


def unpack(entries: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The square matrix that has these stored entries (d, width)."""
    matrix = np.zeros((len(entries), len(entries)))
    np.put_along_axis(matrix, np.broadcast_to(columns, entries.shape), entries, axis=1)
    return matrix
