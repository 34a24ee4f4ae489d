"""Training prompts, drawn from stored tasks."""

from dataclasses import dataclass

import numpy as np

from iclops.operators.batch import Batch
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks


@dataclass(frozen=True)
class Prompter:
    tasks: Tasks
    numbers: np.ndarray
    """The tasks to draw from."""
    layout: Layout
    symmetries: tuple[Symmetry, ...]

    def draw(
        self, rng: np.random.Generator, count: int, length: int, queries: int, gap: bool = False
    ) -> Batch:
        """`count` prompts of `length` pairs, each with up to so many queries that it does not hold.

        Along a trajectory the queries follow the prompt, at once or after a `gap`. An earlier one's
        answer would be one of its inputs.
        """
        tasks = rng.choice(self.numbers, (count, 1))
        taken = min(length + queries, self.tasks.pairs)
        spare = self.tasks.pairs - taken
        if self.layout.evolves:
            skipped = int(rng.integers(spare)) + 1 if gap and spare else 0
            pairs = rng.integers(spare - skipped + 1, size=(count, 1)) + np.arange(taken)
            pairs[:, length:] += skipped
        else:
            pairs = rng.random((count, self.tasks.pairs)).argsort(axis=1)[:, :taken]
        batch = self.tasks.batch(self.layout, tasks, pairs, length)
        for task in range(count if self.symmetries else 0):
            self._vary(rng, batch.of_tasks(task))
        return batch

    def _vary(self, rng: np.random.Generator, task: Batch) -> None:
        """Apply one random symmetry to all of one task's arrays, in place."""
        values = [task.inputs, task.outputs, task.query, task.truth]
        for axis, size in enumerate(self.layout.grid, start=1):
            distance = rng.integers(size) if "shift" in self.symmetries else 0
            is_reflected = "reflect" in self.symmetries and rng.random() < 0.5
            order = np.roll(np.arange(size), distance)[:: -1 if is_reflected else 1]
            for array in (*values, *task.known.values()):
                array[:] = array.take(order, axis)
        if "negate" in self.symmetries and rng.random() < 0.5:
            for array in values:
                array *= -1
