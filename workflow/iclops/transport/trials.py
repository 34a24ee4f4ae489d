"""Test prompts, which every method is given alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.transport.family import TransportFamily
from iclops.transport.tasks import Pools, Source, push

POINTS = 1000
"""Points generated for a trial, and the most that they are compared with."""


@dataclass(frozen=True)
class Trial:
    group: str
    number: int
    """Counts the trials of the group."""
    source: np.ndarray
    target: np.ndarray
    query: np.ndarray
    reference: np.ndarray
    """Held-out samples of the target."""
    ideal: np.ndarray
    """Real samples from where the prompt came from, whose score is the floor."""
    truth: np.ndarray | None = None
    """The optimal map at the queries, where it is known."""
    label_accuracy: Callable[[np.ndarray], float] | None = None
    """Scores the moved queries by their labels, where they have any."""


@dataclass(frozen=True)
class FamilyTrials:
    family: TransportFamily
    source: Source
    seed: int
    purpose: str = "test"

    def task(self, number: int) -> Arrays:
        return self.family.draw(stream(self.seed, self.purpose, "task", number))

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        for number in range(count):
            task = self.task(number)
            rng = stream(self.seed, self.purpose, "prompt", number, length)
            target, reference, ideal = (
                push(self.family, task, rng.standard_normal((size, self.family.dim)))
                for size in (length, POINTS, POINTS)
            )
            source, query = self.source.sample(rng, length), self.source.sample(rng, POINTS)
            truth = push(self.family, task, query) if self.family.map_is_known else None
            yield Trial("all", number, source, target, query, reference, ideal, truth)


@dataclass(frozen=True)
class ClassTrials:
    """Prompts from the training split, and references from the test split.

    With no test split, the references are the training samples that the prompt left over.
    """

    classes: dict[int, str]
    train: Pools
    test: Pools | None
    source: Source
    seed: int

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        for number in range(count):
            for index, name in self.classes.items():
                rng = stream(self.seed, "test" if self.test else "tuning", name, number, length)
                pool = rng.permutation(self.train[index]).astype(np.float64)
                if self.test is None:
                    kept = min(POINTS, max(2, len(pool) // 4))
                    reference, pool = pool[:kept], pool[min(kept, len(pool) - 1) :]
                else:
                    reference = rng.permutation(self.test[index])[:POINTS].astype(np.float64)
                target = pool[np.arange(length) % len(pool)]
                source, query = self.source.sample(rng, length), self.source.sample(rng, POINTS)
                yield Trial(name, number, source, target, query, reference, pool[-POINTS:])


Trials = FamilyTrials | ClassTrials
