"""Prompts, drawn at a cost that is free of their length.

Linear attention sees a prompt only through its second moments. Those of n Gaussian samples follow
the Wishart law, whose triangular factor (Bartlett's) can be drawn directly. Its rows serve as a
short prompt with exactly the moments of the long one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from iclops.systems.covariance import Whitening


def wishart_rows(
    rng: np.random.Generator, count: int, dim: int, length: int, dtype: type = np.float64
) -> np.ndarray:
    """R of shape (count, min(length, dim), dim): RᵀR is the sample covariance of N(0, I)."""
    if length < dim:
        rows = rng.standard_normal((count, length, dim), dtype)
    else:
        rows = np.zeros((count, dim, dim), dtype)
        for row in range(dim):
            rows[:, row, row] = np.sqrt(rng.chisquare(length - row, count))
            rows[:, row, row + 1 :] = rng.standard_normal((count, dim - row - 1), dtype)
    rows /= np.sqrt(length).astype(dtype)
    return rows


def standard_rows(
    rng: np.random.Generator,
    count: int,
    whitening: Whitening,
    length: int,
    dtype: type = np.float64,
) -> np.ndarray:
    """Standard covariates and, in as many columns again, standard label noise if there is any."""
    return wishart_rows(rng, count, whitening.dim * (2 if whitening.noise else 1), length, dtype)


@dataclass(frozen=True)
class Prompts:
    """Rows of shape (tasks, rows, d): inputsᵀ inputs is mean(x xᵀ), outputsᵀ inputs mean(y xᵀ)."""

    inputs: np.ndarray
    outputs: np.ndarray
    length: int
    explicit: bool = False
    """Whether the rows are the samples themselves, over the root of their number."""

    @classmethod
    def from_rows(
        cls, rows: np.ndarray, operators: np.ndarray, whitening: Whitening, length: int
    ) -> Self:
        inputs = rows[..., : whitening.dim] @ whitening.root.T
        outputs = inputs @ operators.mT
        if whitening.noise:
            outputs += whitening.noise * rows[..., whitening.dim :]
        return cls(inputs, outputs, length)

    @classmethod
    def from_samples(cls, inputs: np.ndarray, outputs: np.ndarray) -> Self:
        """One explicit prompt, with one sample a row."""
        root = np.sqrt(len(inputs))
        return cls(inputs[None] / root, outputs[None] / root, len(inputs), explicit=True)

    def samples(self, task: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """An explicit Gaussian prompt with exactly this one's moments."""
        if self.explicit:
            return self.inputs[task] * self.length**0.5, self.outputs[task] * self.length**0.5
        mixing, triangle = np.linalg.qr(rng.standard_normal((self.length, self.inputs.shape[1])))
        mixing *= np.sign(np.diag(triangle)) * np.sqrt(self.length)
        return mixing @ self.inputs[task], mixing @ self.outputs[task]
