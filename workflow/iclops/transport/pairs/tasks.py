"""Pairs of distributions: those whose optimal map is known, and those of a table's groups."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iclops.core.groups import GroupedRows
from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.transport.pairs.random_pairs import KnownPair
from iclops.transport.trials import POINTS, Samples, Trial

_MOST_VOTERS = 10_000


@dataclass(frozen=True)
class KnownPairs:
    pair: Callable[[np.random.Generator, int | None], KnownPair]
    """Draws one, in the given dimension or else in its own."""
    dimension: Callable[[np.random.Generator], int]
    seed: int
    purpose: str

    def sample(
        self, task: np.random.Generator, dim: int, rng: np.random.Generator, sizes: tuple[int, int]
    ) -> Samples:
        points, images = self.pair(task, dim).matched(rng, sum(sizes))
        return Samples(points[: sizes[0]], images[sizes[0] :], images[: sizes[0]])

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        for number in range(count):
            pair = self.pair(stream(self.seed, self.purpose, "task", number), None)
            rng = stream(self.seed, self.purpose, "prompt", number, length)
            (source, _), (_, target) = (pair.matched(rng, length) for _ in range(2))
            (query, truth), (_, reference), (_, ideal) = (
                pair.matched(rng, POINTS) for _ in range(3)
            )
            yield Trial("all", number, source, target, query, reference, ideal, truth)


class _Split(NamedTuple):
    """A group's rows, by their numbers."""

    prompted: np.ndarray
    scored: np.ndarray


@dataclass(frozen=True)
class GroupPairs:
    """A fifth of each group's rows is scored. Prompts and training take the other rows."""

    rows: GroupedRows
    chosen: list[tuple[int, int]]
    """The numbers of the source and of the target in each pair."""
    scale_columns: bool
    seed: int
    purpose: str
    """For any other purpose than `test`, the test's rows are dropped before that split."""

    def dimension(self, rng: np.random.Generator) -> int:
        return self._values.shape[1]

    def sample(
        self, task: np.random.Generator, dim: int, rng: np.random.Generator, sizes: tuple[int, int]
    ) -> Samples:
        """Rows repeat only if a group has too few."""
        source, target = (
            self._values[np.resize(_some(rng, self._splits[group].prompted, size), size)]
            for group, size in zip(task.choice(self.chosen), sizes, strict=True)
        )
        return Samples(source, target, None)

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        """A group with fewer rows than `length` gives those that it has."""
        for number in range(count):
            for pair in self.chosen:
                name = " → ".join(self.rows.names[group] for group in pair)
                rng = stream(self.seed, self.purpose, name, number, length)
                start, end = (self._splits[group] for group in pair)
                chosen = [_some(rng, side.prompted, length) for side in (start, end)]
                chosen += [_some(rng, r, POINTS) for r in (start.scored, end.scored, end.prompted)]
                source, target, query, reference, ideal = (self._values[rows] for rows in chosen)
                trial = Trial(name, number, source, target, query, reference, ideal)
                if (labels := self.rows.labels) is not None:
                    voters = end.prompted[:_MOST_VOTERS]
                    known = self._values[voters], labels[voters], labels[chosen[2]]
                    trial = replace(trial, labels=known)
                yield trial

    @cached_property
    def units(self) -> Units:
        """The units of the scores. All groups share them, so their differences are kept."""
        groups = [self.rows.values[split.prompted] for split in self._splits]
        return Units.of_table(groups, self.scale_columns)

    @cached_property
    def _values(self) -> np.ndarray:
        return self.units.standard(self.rows.values)

    @cached_property
    def _splits(self) -> list[_Split]:
        splits = []
        for group, name in enumerate(self.rows.names):
            members = stream(0, "split", name).permutation(
                np.flatnonzero(self.rows.groups == group)
            )
            split = _with_a_fifth_scored(members)
            splits.append(split if self.purpose == "test" else _with_a_fifth_scored(split.prompted))
        return splits


def _with_a_fifth_scored(rows: np.ndarray) -> _Split:
    scored = max(2, len(rows) // 5)
    return _Split(rows[scored:], rows[:scored])


def _some(rng: np.random.Generator, rows: np.ndarray, most: int) -> np.ndarray:
    return rng.choice(rows, min(most, len(rows)), replace=False)
