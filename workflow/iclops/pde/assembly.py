"""Bilinear forms that are linear in a coefficient, so that many tasks assemble in one product."""

from dataclasses import dataclass
from typing import Any

import numpy as np

Matrix = Any
"""A NumPy array or a SciPy sparse array."""

_BLOCK = 2**22


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True)
class Form:
    """The matrix Σ_q weight · coefficient · Σ_k Dₖ[q]ᵀ Dₖ[q]. It is linear in the coefficient."""

    points: np.ndarray
    weights: np.ndarray
    operators: list[Matrix]
    """Each takes the unknowns to one component of u or ∇u at the points."""

    def matrix(self, coefficient: np.ndarray | float = 1.0) -> Matrix:
        """One task, sparse where the operators are."""
        weights = (self.weights * coefficient)[:, None]
        return sum(operator.T @ (operator * weights) for operator in self.operators)

    def add_to(self, flat: np.ndarray, coefficients: np.ndarray) -> None:
        """For dense operators: add the form for coefficients (tasks, q) to flattened matrices."""
        if coefficients.strides[1] == 0:  # constant in space
            flat += coefficients[:, :1] * self.matrix().ravel()
        else:
            step = max(1, _BLOCK // flat.shape[1])
            for part in (slice(start, start + step) for start in range(0, len(self.weights), step)):
                products = sum(op[part, :, None] * op[part, None, :] for op in self.operators)
                weighted = coefficients[:, part] * self.weights[part]
                flat += weighted @ np.reshape(products, (-1, flat.shape[1]))

    def products(self, rows: np.ndarray, columns: np.ndarray) -> Matrix:
        """For sparse operators: the matrix that takes a coefficient to these entries."""
        transposed = [operator.T.tocsr() for operator in self.operators]
        return (sum(op[rows] * op[columns] for op in transposed) * self.weights).tocsr()

    def restricted(self, basis: np.ndarray) -> "Form":
        return Form(self.points, self.weights, [operator @ basis for operator in self.operators])
