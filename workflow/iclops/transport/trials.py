"""Test prompts, which every method is given alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.core.weights import Arrays
from iclops.transport.tasks import Pools, Source, Synthetic, push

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
    labels: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None
    """Where points have labels: samples of the target, their labels, and those of the queries."""
    classify: Callable[[np.ndarray], np.ndarray] | None = None
    """For a data set: names the class of each point."""
    length: int = 0
    """The prompt length that was asked for. A small group may have fewer points."""
    units: tuple[Units, Units] = field(default_factory=lambda: (Units(), Units()))
    """Those that took the user's values of the source and of the target to these."""
    measured: dict[Any, Any] = field(default_factory=dict)
    """What is known of the samples that methods have made, which may be the very same."""


class Samples(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    """Samples of the target, drawn independently of `source`."""
    truth: np.ndarray | None
    """The optimal map at each point of `source`, where that is known."""


class Trials(Protocol):
    """The tasks of one split of a family."""

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        """Prompts of this length: `count` in all, or for each class or pair of groups."""


class Pairs(Trials, Protocol):
    """Tasks that a model can also be trained on if it reads the source from its prompt."""

    def dimension(self, rng: np.random.Generator) -> int: ...

    def sample(
        self, task: np.random.Generator, dim: int, rng: np.random.Generator, sizes: tuple[int, int]
    ) -> Samples:
        """`task` draws the pair, and `rng` its samples."""


@dataclass(frozen=True)
class FamilyTrials:
    family: Synthetic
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

    def dimension(self, rng: np.random.Generator) -> int:
        return self.family.dim

    def sample(
        self, task: np.random.Generator, dim: int, rng: np.random.Generator, sizes: tuple[int, int]
    ) -> Samples:
        move = partial(push, self.family, self.family.draw(task))
        source = self.source.sample(rng, sizes[0])
        truth = move(source) if self.family.map_is_known else None
        return Samples(source, move(rng.standard_normal((sizes[1], dim))), truth)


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
    classify: Callable[[np.ndarray], np.ndarray] | None = None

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
                samples = source, target, query, reference, pool[-POINTS:]
                yield Trial(name, number, *samples, classify=self.classify)
