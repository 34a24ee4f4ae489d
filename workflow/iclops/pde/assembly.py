"""Bilinear forms that are linear in a coefficient, so that many tasks assemble in one product.

A form is a sum over quadrature points. For each term of an equation we tabulate the matrix that
each point contributes, and a product with the tasks' coefficients then assembles them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from iclops.core.weights import Arrays
from iclops.pde.coefficient import Coefficient
from iclops.pde.field import in_blocks

Matrix = Any
"""A NumPy array or a SciPy sparse array."""
Couplings = dict[tuple[int, int], float | np.ndarray]

_BLOCK = 2**22  # numbers that are worked on at once
_KEPT = 2**23  # the largest dense table that is kept between calls


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class Form:
    """The matrix Σ_q weight · coefficient · Σ_jk factor_jk · Dⱼ[q]ᵀ Dₖ[q], over the points q."""

    points: np.ndarray
    weights: np.ndarray
    operators: list[Matrix]
    """The Dₖ. Each takes the unknowns to one component of u or ∇u at the points."""
    couplings: Couplings = field(default_factory=dict)
    """The factors that are not 0, each a number or one for each point. By default δⱼₖ."""

    @property
    def pairs(self) -> Couplings:
        return self.couplings or {(k, k): 1.0 for k in range(len(self.operators))}

    def matrix(self, coefficient: np.ndarray | float = 1.0) -> Matrix:
        """One task, sparse where the operators are."""
        weights, operators = self.weights * coefficient, self.operators
        return sum(
            operators[j].T @ (operators[k] * (weights * factor)[:, None])
            for (j, k), factor in self.pairs.items()
        )

    def conjugates(self, state: np.ndarray) -> dict[int, np.ndarray]:
        """Σ_k factor_jk Dₖ u for each j, at the points. For the gradients, that is the flux."""
        at = {k: self.operators[k] @ state for k in {k for _, k in self.pairs}}
        found: dict[int, Any] = {}
        for (j, k), factor in self.pairs.items():
            found[j] = found.get(j, 0) + factor * at[k]
        return found


@dataclass(frozen=True, eq=False)
class Term:
    form: Form
    coefficient: Coefficient
    """At the form's points."""

    def matrix(self, draws: Arrays) -> Matrix:
        """The whole matrix of the first task."""
        return self.form.matrix(self.coefficient.of_first(draws))


class DenseAssembly:
    """For basis functions that are nowhere 0: sines, or the columns of `modes`.

    A table has a row of d² numbers for each point, so a large one is made a block at a time.
    """

    def __init__(self, terms: list[Term], modes: np.ndarray | None) -> None:
        self.terms, self.modes = terms, modes
        self.size = (terms[0].form.operators[0] if modes is None else modes).shape[1]

    def __call__(self, draws: Arrays, count: int) -> np.ndarray:
        flat = np.zeros((count, self.size**2))
        for index, (_, pooled) in enumerate(self._pools):
            for pools, table in self._kept.get(index) or self._tables(index):
                coefficient, step = pooled.at(pools), max(256, _BLOCK // max(table.shape))
                for start, part in zip(range(0, count, step), in_blocks(draws, step), strict=True):
                    flat[start : start + step] += coefficient.values(part) @ table
        return flat.reshape(count, self.size, self.size)

    @cached_property
    def _pools(self) -> list[tuple[np.ndarray, Coefficient]]:
        return [term.coefficient.pooled(term.form.weights) for term in self.terms]

    @cached_property
    def _kept(self) -> dict[int, list[tuple[np.ndarray, np.ndarray]]]:
        sizes = [len(pooled.points) * self.size**2 for _, pooled in self._pools]
        return {i: list(self._tables(i)) for i, size in enumerate(sizes) if size <= _KEPT}

    def _tables(self, index: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Blocks of one term's table, each with the numbers of its pools."""
        form, pools = self.terms[index].form, self._pools[index][0]
        order = np.argsort(pools, kind="stable")
        # A block is limited in its points, and in its pools.
        by_points = np.arange(0, len(order), _BLOCK // (self.size * len(form.operators)))
        firsts = np.arange(0, pools.max() + 1, max(1, _BLOCK // self.size**2))
        edges = np.union1d(by_points, np.searchsorted(pools[order], firsts))
        for rows in np.split(order, edges[1:]):
            left, right = self._factors(form, rows)
            numbers, starts = np.unique(pools[rows], return_index=True)
            if len(numbers) == len(rows) and left.shape[1] == 1:
                table = left.mT * right
            else:
                left, right = left.reshape(-1, self.size), right.reshape(-1, self.size)
                bounds = pairwise(np.append(starts, len(rows)) * (len(left) // len(rows)))
                table = np.array([left[a:b].T @ right[a:b] for a, b in bounds])
            yield numbers, table.reshape(len(numbers), -1)

    def _factors(self, form: Form, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """L and R of shape (points, k, d), for which a point contributes LᵀR."""
        at = {k: form.operators[k][rows] for pair in form.pairs for k in pair}
        if self.modes is not None:
            at = {k: operator @ self.modes for k, operator in at.items()}
        right: dict[int, Any] = {}
        for (j, k), factor in form.pairs.items():
            weights = form.weights[rows] * np.broadcast_to(factor, len(form.weights))[rows]
            right[j] = right.get(j, 0) + weights[:, None] * at[k]
        return np.stack([at[j] for j in right], axis=1), np.stack(list(right.values()), axis=1)
