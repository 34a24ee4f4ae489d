"""Prompts of any law. Gaussian ones are drawn at a cost that is free of their length.

Linear attention sees a prompt only through its second moments. Those of n Gaussian samples follow
the Wishart law, whose triangular factor (Bartlett's) can be drawn directly. Its rows serve as a
short prompt with exactly the moments of the long one. Every other law is sampled pair by pair.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from iclops.systems.covariance import Whitening

_SAMPLED = 2**22  # numbers that are held at once


class Draw(NamedTuple):
    """The random numbers of some tasks' prompts, in whitened coordinates."""

    rows: np.ndarray
    """Their products are the means of those of x and, in further columns, of standard noise."""
    queries: np.ndarray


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


def draw_moments(
    rng: np.random.Generator,
    operators: np.ndarray,
    law: Whitening,
    length: int,
    queries: int = 0,
    dtype: type = np.float64,
) -> Draw:
    """With as few rows as have the prompts' moments."""
    if law.is_gaussian:
        rows = wishart_rows(rng, len(operators), _width(law), length, dtype)
        return Draw(rows, rng.standard_normal((len(operators), queries, law.dim)))
    parts, step = [], tasks_at_once(law, length)
    for start in range(0, len(operators), step):
        rows, asked = draw_samples(rng, operators[start : start + step], law, length, queries)
        parts.append((np.linalg.qr(rows, mode="r"), asked))
    return Draw(*(np.concatenate(each).astype(dtype) for each in zip(*parts, strict=True)))


def draw_samples(
    rng: np.random.Generator, operators: np.ndarray, law: Whitening, length: int, queries: int
) -> Draw:
    """With a row for each pair. A trajectory has one query, which is its last state."""
    count = len(operators)
    if law.is_trajectory:
        noise = rng.standard_normal((length + 1, count, law.dim))
        states = law.noise * noise
        for step in range(length):
            states[step + 1] += np.einsum("tij,tj->ti", operators, states[step])
        inputs, noise = states.swapaxes(0, 1), noise[1:].swapaxes(0, 1)
    else:
        total = count * (length + queries)
        if law.sample:
            inputs = (law.sample(rng, total) @ law.whitener.T).reshape(count, -1, law.dim)
        else:
            inputs = rng.standard_normal((count, length + queries, law.dim))
        noise = rng.standard_normal((count, length, _width(law) - law.dim))
    rows = np.concatenate([inputs[:, :length], noise], axis=2)
    return Draw(rows / np.sqrt(length), inputs[:, length:])


def tasks_at_once(law: Whitening, length: int) -> int:
    """How many prompts of samples fit the memory that is set aside for them."""
    return max(1, _SAMPLED // (length * _width(law)))


def _width(law: Whitening) -> int:
    return law.dim + law.outputs * bool(law.noise)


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
    def draw(
        cls,
        rng: np.random.Generator,
        operators: np.ndarray,
        law: Whitening,
        length: int,
        queries: int = 0,
    ) -> tuple[Self, np.ndarray]:
        """A prompt and some queries for each task. Only Gaussian ones need not be explicit."""
        draw = draw_moments if law.is_gaussian else draw_samples
        rows, asked = draw(rng, operators, law, length, queries)
        prompts = cls.from_rows(rows, operators, law, length)
        return replace(prompts, explicit=not law.is_gaussian), asked @ law.root.T

    @classmethod
    def from_samples(cls, inputs: np.ndarray, outputs: np.ndarray) -> Self:
        """One explicit prompt, with one sample a row."""
        root = np.sqrt(len(inputs))
        return cls(inputs[None] / root, outputs[None] / root, len(inputs), explicit=True)

    def samples(self, task: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Its pairs, or else Gaussian ones with exactly its moments."""
        if self.explicit:
            return self.inputs[task] * self.length**0.5, self.outputs[task] * self.length**0.5
        mixing, triangle = np.linalg.qr(rng.standard_normal((self.length, self.inputs.shape[1])))
        mixing *= np.sign(np.diag(triangle)) * np.sqrt(self.length)
        return mixing @ self.inputs[task], mixing @ self.outputs[task]
