"""Assembly in the sine basis, where the matrix of a coefficient follows from its cosine series.

With cₙ = ∫ coefficient · cos(nπx), the mass matrix has the entries c_|j−k| − c_(j+k), and the
stiffness matrix jkπ² (c_|j−k| + c_(j+k)). So a task needs 2d + 1 integrals in place of d².
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from iclops.core.weights import Arrays
from iclops.pde.assembly import DenseAssembly, Term
from iclops.pde.space import Space


class SineAssembly:
    def __init__(self, terms: list[Term], space: Space) -> None:
        self.size = space.size
        self.mass, self.stiffness = (
            [_Cosines(term, self.size) for term in terms if term.form.operators is form.operators]
            for form in (space.mass, space.stiffness)
        )
        handled = [each.term for each in self.mass + self.stiffness]
        others = [term for term in terms if term not in handled]
        self.others = DenseAssembly(others, None) if others else None

    def __call__(self, draws: Arrays, count: int) -> np.ndarray:
        matrices = np.subtract(*self._by_difference_and_sum(self.mass, draws, count))
        stiffness = np.add(*self._by_difference_and_sum(self.stiffness, draws, count))
        waves = np.pi * np.arange(1, self.size + 1)
        stiffness *= np.outer(waves, waves)
        matrices += stiffness
        if self.others:
            matrices += self.others(draws, count)
        return matrices

    def _by_difference_and_sum(
        self, terms: list["_Cosines"], draws: Arrays, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """c_|j−k| and c_(j+k) of these terms together, as views of shape (count, d, d)."""
        size = self.size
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
