"""Assemble many tasks in elements or finite differences, whose matrices are mostly zeros."""

import numpy as np
from scipy import sparse

from iclops.core.weights import Arrays
from iclops.pde.assembly import Matrix, Term
from iclops.pde.coefficient import Coefficient
from iclops.pde.field import in_blocks

_BLOCK = 2**22  # numbers that are worked on at once
_CACHED = 2**17  # numbers that stay in a core's cache


class SparseAssembly:
    """A term's table takes its coefficient to the entries that are not 0."""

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

    def __call__(self, draws: Arrays, count: int) -> np.ndarray:
        flat = np.zeros((count, self.size**2))
        step = max(64, _BLOCK // max(table.shape[1] for table, _ in self.tables))
        few = max(1, _CACHED // len(self.entries[0]) // 4)
        for start, part in zip(range(0, count, step), in_blocks(draws, step), strict=True):
            values: Matrix = sum(table @ each.values(part).T for table, each in self.tables)
            for at in range(0, values.shape[1], few):
                block = np.ascontiguousarray(values[:, at : at + few].T)
                for entries in self.entries:
                    flat[start + at : start + at + len(block), entries] = block
        return flat.reshape(count, self.size, self.size)
