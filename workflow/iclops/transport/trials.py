"""Test prompts, which every method is given alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from iclops.core.units import Units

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
