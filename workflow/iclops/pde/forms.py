"""Bilinear forms as sums over quadrature points, each linear in a coefficient."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iclops.core.weights import Arrays
from iclops.pde.coefficient import Coefficient

Matrix = Any
"""A NumPy array or a SciPy sparse array."""
Couplings = dict[tuple[int, int], float | np.ndarray]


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
