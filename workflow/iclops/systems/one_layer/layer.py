"""The paper's one-layer linear transformer, ŷ = P · mean(y xᵀ) · Q x, and its exact risk."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts


def squared_norms(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("tij,tij->t", matrices, matrices)


class Risk(NamedTuple):
    """For each task, the expected squared error on prompts of length m is floor + variance / m."""

    floor: np.ndarray
    variance: np.ndarray
    truth: np.ndarray
    """The expected squared norm of the solution."""

    def at(self, length: float) -> np.ndarray:
        return self.floor + self.variance / length


@dataclass(frozen=True, eq=False)
class OneLayer:
    P: np.ndarray
    Q: np.ndarray

    @classmethod
    def oracle(cls, whitening: Whitening) -> Self:
        return cls(np.eye(whitening.outputs), whitening.whitener.T @ whitening.whitener)

    @classmethod
    def from_whitened(cls, p: np.ndarray, q: np.ndarray, whitening: Whitening) -> Self:
        """Make the layer from weights that act on W y and L⁻¹ x."""
        label_side = np.linalg.solve(whitening.weight, p @ whitening.weight)
        return cls(label_side, whitening.whitener.T @ q @ whitening.whitener)

    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        """Predictions for queries of shape (tasks, queries, d)."""
        keyed = query @ self.Q.T
        if query.shape[1] > query.shape[2]:
            return keyed @ (prompts.inputs.mT @ prompts.outputs) @ self.P.T
        return keyed @ prompts.inputs.mT @ prompts.outputs @ self.P.T

    def risk(self, operators: np.ndarray, whitening: Whitening) -> Risk:
        """Lemma 9, for any G, covariance and norm, and with label noise.

        The floor holds for any independent pairs, and the variance for Gaussian ones alone.
        """
        truth = whitening.whitened(operators)
        left = whitening.weight @ self.P
        values = left @ operators @ whitening.root
        keys = whitening.root.T @ self.Q @ whitening.root
        mean = values @ keys
        spread = squared_norms(values) + whitening.noise**2 * np.sum(left**2)
        variance = squared_norms(mean) + np.sum(keys**2) * spread
        return Risk(squared_norms(mean - truth), variance, squared_norms(truth))
