"""Transport tasks as pools of samples, and the source that is moved onto them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from iclops.core.units import Units


@dataclass(frozen=True)
class Source:
    dim: int
    name: str = "gaussian"
    samples: np.ndarray | None = None
    """A user's own source, which is resampled."""

    def sample(self, rng: np.random.Generator, *shape: int) -> np.ndarray:
        if self.samples is not None:
            return self.samples[rng.integers(len(self.samples), size=shape)]
        if self.name == "uniform":
            return rng.uniform(-np.sqrt(3), np.sqrt(3), (*shape, self.dim))
        return rng.standard_normal((*shape, self.dim))

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        if self.samples is None:
            return np.zeros(self.dim), np.eye(self.dim)
        return moments(self.samples)

    @property
    def digest(self) -> str:
        """It recognises the samples, in a model that does not hold them."""
        return hashlib.sha256(np.ascontiguousarray(self.samples).tobytes()).hexdigest()


def moments(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = samples.mean(axis=0, dtype=np.float64)
    centred = samples - mean
    return mean, centred.T @ centred / max(1, len(samples) - 1)


@dataclass(frozen=True)
class Pools:
    """The samples of many targets, one target after another."""

    samples: np.ndarray
    sizes: np.ndarray
    units: Units = field(default_factory=Units)
    """Those that took the user's values to `samples`."""
    is_shuffled: bool = False
    """Whether each target's samples are known to be in a random order."""

    @classmethod
    def of(cls, pools: list[np.ndarray]) -> Self:
        return cls(np.concatenate(pools), np.array([len(pool) for pool in pools]))

    @classmethod
    def of_classes(cls, samples: np.ndarray, labels: np.ndarray) -> Self:
        return cls(samples[np.argsort(labels, kind="stable")], np.bincount(labels))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, task: int) -> np.ndarray:
        return self.samples[self.starts[task] : self.starts[task] + self.sizes[task]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[task] for task in range(len(self)))

    def draw(self, rng: np.random.Generator, tasks: np.ndarray, count: int) -> np.ndarray:
        """Samples of the shape (tasks, count, dim), which repeat only if a pool is too small."""
        picks = [rng.choice(size, min(size, count), False) for size in self.sizes[tasks].tolist()]
        rows = [each if len(each) == count else np.resize(each, count) for each in picks]
        return self.samples.take(self.starts[tasks, None] + rows, axis=0)

    def windows(self, rng: np.random.Generator, tasks: np.ndarray, count: int) -> np.ndarray:
        """Like `draw`, but each task's samples follow one another from a random one on."""
        firsts = rng.integers(self.sizes[tasks])
        turned = (
            np.concatenate([pool[first:], pool[:first]])[:count]
            for pool, first in zip(map(self.__getitem__, tasks), firsts, strict=True)
        )
        return np.stack(list(turned))
