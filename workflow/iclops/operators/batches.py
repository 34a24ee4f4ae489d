"""Training prompts, drawn from stored tasks."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks


class Batch(NamedTuple):
    """Each has the shape (tasks, pairs or queries, points…)."""

    inputs: Tensor
    outputs: Tensor
    query: Tensor
    truth: Tensor

    @classmethod
    def split(cls, inputs: Tensor, outputs: Tensor, length: int) -> Self:
        """Into the prompt and the queries. Pinning speeds up only a contiguous tensor's copy."""
        parts = inputs[:, :length], outputs[:, :length], inputs[:, length:], outputs[:, length:]
        return cls(*(part.contiguous() for part in parts))


@dataclass(frozen=True)
class Prompter:
    tasks: Tasks
    numbers: np.ndarray
    """The tasks to draw from."""
    layout: Layout
    symmetries: tuple[Symmetry, ...]
    queries: int

    def draw(self, rng: np.random.Generator, count: int, length: int) -> Batch:
        """`count` prompts of `length` pairs, each with queries that it does not hold."""
        tasks = rng.choice(self.numbers, (count, 1))
        taken = min(length + self.queries, self.tasks.pairs)
        if self.layout.evolves:
            # The queries follow the prompt. An earlier one's answer would be one of its inputs.
            pairs = rng.integers(self.tasks.pairs - taken + 1, size=(count, 1)) + np.arange(taken)
        else:
            pairs = rng.random((count, self.tasks.pairs)).argsort(axis=1)[:, :taken]
        given, sought = self.tasks.inputs[tasks, pairs], self.tasks.outputs[tasks, pairs]
        if self.symmetries:
            for task in range(count):
                given[task], sought[task] = self._varied(rng, [given[task], sought[task]])
        return Batch.split(torch.from_numpy(given), torch.from_numpy(sought), length)

    def _varied(self, rng: np.random.Generator, arrays: list[np.ndarray]) -> list[np.ndarray]:
        """One task's inputs and outputs, after the same random symmetry."""
        for axis, size in enumerate(self.layout.grid, start=1):
            if "shift" in self.symmetries:
                distance = rng.integers(size)
                arrays = [np.roll(array, distance, axis) for array in arrays]
            if "reflect" in self.symmetries and rng.random() < 0.5:
                arrays = [np.flip(array, axis) for array in arrays]
        if "negate" in self.symmetries and rng.random() < 0.5:
            arrays = [-array for array in arrays]
        return arrays
