"""Diffusion along the streamlines, which keeps elements from swinging in a fast flow.

A cell of length h along the flow b has the Péclet number Pe = |b|h / 2a, with h divided by the
degree. It gets the diffusion ξ|b|h / 2 along b, where ξ = min(coth Pe − 1/Pe, Pe − 1), or none if
Pe ≤ 1. The first of the two is exact at the nodes in 1-D, and the second leads to it from 0.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from iclops.core.weights import Arrays
from iclops.pde.coefficient import MOST_EXACT_POINTS, Coefficient
from iclops.pde.field import in_blocks, small_boxes, task_count
from iclops.pde.forms import Couplings, Form, Term

_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class Upwinding:
    coefficients: list[Coefficient]
    """The diffusion and then the flow's components, at one point of each cell."""
    corners: np.ndarray
    """Of shape (cells, corners, axes), divided by the degree."""

    def at(self, cells: np.ndarray) -> "Upwinding":
        return Upwinding([each.at(cells) for each in self.coefficients], self.corners[cells])

    def values(self, draws: Arrays) -> np.ndarray:
        return np.array([each.values(draws) for each in self.coefficients])

    def peclet(self, values: np.ndarray) -> np.ndarray:
        """From the coefficients' values, which have the shape (1 + axes, …, cells)."""
        along = np.einsum("cka,a...c->k...c", self.corners, values[1:])
        return np.ptp(along, axis=0) / (2 * values[0])

    def greatest_peclet(self, draws: Arrays) -> np.ndarray:
        blocks = in_blocks(draws, max(1, _BLOCK // len(self.corners)))
        return np.concatenate([self.peclet(self.values(each)).max(axis=1) for each in blocks])

    def tensor(self, values: np.ndarray) -> np.ndarray:
        """The diffusion that is added, as (axes, axes, …, cells)."""
        peclet, flow = self.peclet(values).clip(1), values[1:]
        share = np.minimum(1 / np.tanh(peclet) - 1 / peclet, peclet - 1)
        added = share * peclet * values[0] / np.sum(flow**2, axis=0).clip(1e-300)
        return added * flow[:, None] * flow

    def terms(self, stiffness: Form) -> list[Term]:
        """One for each entry of the tensor. The form's points come cell by cell."""
        cells = np.arange(len(self.corners)).repeat(len(stiffness.weights) // len(self.corners))
        first, terms = self.coefficients[0].at(cells), []
        for j, k in combinations_with_replacement(range(self.corners.shape[2]), 2):
            couplings: Couplings = {(j, k): 1.0, (k, j): 1.0}
            entry = _Entry(**vars(first), upwinding=self, cells=cells, entry=(j, k))
            terms.append(Term(replace(stiffness, couplings=couplings), entry))
        return terms


@dataclass(frozen=True, eq=False, kw_only=True)
class _Entry(Coefficient):
    upwinding: Upwinding
    cells: np.ndarray
    entry: tuple[int, int]

    def at(self, rows: np.ndarray | slice) -> "_Entry":
        return replace(self, points=self.points[rows], cells=self.cells[rows])

    def values(self, draws: Arrays) -> np.ndarray:
        cells, places = np.unique(self.cells, return_inverse=True)
        upwinding = self.upwinding.at(cells)
        entry = upwinding.tensor(upwinding.values(draws))[self.entry]
        return entry.reshape(task_count(draws), -1)[:, places]

    def pooled(self, weights: np.ndarray) -> tuple[np.ndarray, Coefficient]:
        """By cell. On a large mesh, one cell stands for all in a small box."""
        keys = small_boxes(self.points) if len(self.points) > MOST_EXACT_POINTS else self.cells
        _, first, pools = np.unique(keys, return_index=True, return_inverse=True)
        return pools, self.at(first)
