"""Assemble many tasks in one product.

For each term of an equation we tabulate the matrix that each quadrature point contributes, and a
product with the tasks' coefficients then assembles them all.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from iclops.core.weights import Arrays
from iclops.pde.coefficient import Coefficient
from iclops.pde.field import in_blocks, task_count
from iclops.pde.forms import Form, Matrix, Term
from iclops.pde.space import Space

_BLOCK = 2**22  # numbers that are worked on at once
_KEPT = 2**23  # the largest dense table that is kept between calls


class DenseAssembly:
    """For basis functions that are nowhere 0: sines, or the columns of `modes`.

    A table has a row of d² numbers for each point, so a large one is made a block at a time.
    """

    def __init__(self, terms: list[Term], modes: np.ndarray | None) -> None:
        self.terms, self.modes = terms, modes
        self.size = (terms[0].form.operators[0] if modes is None else modes).shape[1]

    def __call__(self, draws: Arrays) -> np.ndarray:
        flat = np.zeros((count := task_count(draws), self.size**2))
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


class SparseAssembly:
    """For elements and finite differences. A table has only the entries that are not 0."""

    def __init__(self, terms: list[Term]) -> None:
        forms = [term.form for term in terms]
        pairs = [(f.operators[j], f.operators[k]) for f in forms for j, k in f.pairs]
        pattern: Matrix = sum(abs(left).T @ abs(right) for left, right in pairs)
        self.size = pattern.shape[0]
        rows, columns = pattern.nonzero()
        self.entries = [rows * self.size + columns]
        if all(j == k for form in forms for j, k in form.pairs):  # so half the entries will do
            rows, columns = rows[rows <= columns], columns[rows <= columns]
            self.entries = [rows * self.size + columns, columns * self.size + rows]
        self.tables = [self._table(term, rows, columns) for term in terms]

    @staticmethod
    def _table(term: Term, rows: np.ndarray, columns: np.ndarray) -> tuple[Matrix, Coefficient]:
        form = term.form
        at = [operator.T.tocsr() for operator in form.operators]
        table: Matrix = sum(
            (at[j][rows] * at[k][columns]) @ sparse.diags_array(form.weights * factor)
            for (j, k), factor in form.pairs.items()
        )
        pools, pooled = term.coefficient.pooled(form.weights)
        joining = sparse.csr_array((np.ones(len(pools)), (np.arange(len(pools)), pools)))
        return sparse.csr_array(table @ joining), pooled

    def __call__(self, draws: Arrays) -> np.ndarray:
        flat = np.zeros((count := task_count(draws), self.size**2))
        step = max(64, _BLOCK // max(table.shape[1] for table, _ in self.tables))
        for start, part in zip(range(0, count, step), in_blocks(draws, step), strict=True):
            values: Matrix = sum(table @ each.values(part).T for table, each in self.tables)
            for entries in self.entries:
                flat[start : start + step, entries] = values.T
        return flat.reshape(count, self.size, self.size)


class SineAssembly:
    """In sines, the matrix of a coefficient follows from its cosine series.

    With cₙ = ∫ coefficient · cos(nπx), the mass matrix has the entries c_|j−k| − c_(j+k), and the
    stiffness matrix jkπ² (c_|j−k| + c_(j+k)). So a task needs 2d + 1 integrals in place of d².
    """

    def __init__(self, terms: list[Term], space: Space) -> None:
        self.size = space.size
        self.mass, self.stiffness = (
            [_Cosines(term, self.size) for term in terms if term.form.operators is form.operators]
            for form in (space.mass, space.stiffness)
        )
        handled = [each.term for each in self.mass + self.stiffness]
        others = [term for term in terms if term not in handled]
        self.others = DenseAssembly(others, None) if others else None

    def __call__(self, draws: Arrays) -> np.ndarray:
        matrices = np.subtract(*self._by_difference_and_sum(self.mass, draws))
        stiffness = np.add(*self._by_difference_and_sum(self.stiffness, draws))
        waves = np.pi * np.arange(1, self.size + 1)
        stiffness *= np.outer(waves, waves)
        matrices += stiffness
        if self.others:
            matrices += self.others(draws)
        return matrices

    def _by_difference_and_sum(
        self, terms: list["_Cosines"], draws: Arrays
    ) -> tuple[np.ndarray, np.ndarray]:
        """c_|j−k| and c_(j+k) of these terms together, as views of shape (count, d, d)."""
        size, count = self.size, task_count(draws)
        series = sum((term.series(draws) for term in terms), np.zeros((count, 2 * size + 1)))
        mirrored = series[:, np.abs(np.arange(1 - size, size))]
        by_difference = sliding_window_view(np.ascontiguousarray(mirrored), size, axis=1)[:, ::-1]
        return by_difference, sliding_window_view(series[:, 2:], size, axis=1)


class _Cosines:
    """Gives c₀ … c_2d of one term's coefficient, by the term's own quadrature."""

    def __init__(self, term: Term, size: int) -> None:
        form, self.term = term.form, term
        pools, self.coefficient = term.coefficient.pooled(form.weights)
        self.table = np.zeros((len(self.coefficient.points), 2 * size + 1))
        cosines = np.cos(np.pi * form.points * np.arange(2 * size + 1))
        np.add.at(self.table, pools, form.weights[:, None] * cosines)

    def series(self, draws: Arrays) -> np.ndarray:
        return self.coefficient.values(draws) @ self.table
