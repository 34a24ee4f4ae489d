"""Test prompts for linear systems, and a solver's answer to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iclops.core.metric import Outcome
from iclops.core.scores import LARGEST, UNGROUPED
from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts, standard_rows

QUERIES = 4
_BLOCK = 2**18


@dataclass(frozen=True)
class Trial:
    """Some tasks, with one prompt and a few queries for each."""

    prompts: Prompts
    query: np.ndarray
    """Of shape (tasks, queries, d)."""
    truth: np.ndarray
    law: Whitening
    """The covariates and the noise of this shift, and the norm of errors."""
    group = UNGROUPED

    @cached_property
    def truth_squares(self) -> np.ndarray:
        return self.law.squared_norms(self.truth)


class Bounded(NamedTuple):
    """The answer of a model that bounds its own error."""

    prediction: np.ndarray
    bounds: np.ndarray
    warned: np.ndarray
    """For each task, whether the model says that it cannot explain the prompt."""


@dataclass(frozen=True, kw_only=True)
class Solution(Outcome):
    trial: Trial
    bounded: Bounded | None = None
    is_exact: bool = False
    """Whether the method's risk has a closed form."""
    floor: float | None = None
    """For one layer: its exact relative squared error as m → ∞."""

    @cached_property
    def error_squares(self) -> np.ndarray:
        """In the family's norm, of shape (tasks, queries), as is the trial's `truth_squares`."""
        with np.errstate(all="ignore"):
            errors = self.trial.law.squared_norms(self.prediction - self.truth)
        return np.where(errors < LARGEST**2 * self.trial.truth_squares, errors, np.inf)


def in_blocks(operators: np.ndarray) -> list[np.ndarray]:
    step = max(1, _BLOCK // operators[0].size)
    return np.split(operators, range(step, len(operators), step))


def draw_trials(
    operators: np.ndarray, law: Whitening, length: int, rng: np.random.Generator
) -> Iterator[Trial]:
    for tasks in in_blocks(operators):
        rows = standard_rows(rng, len(tasks), law, length)
        query = rng.standard_normal((len(tasks), QUERIES, law.dim)) @ law.root.T
        yield Trial(Prompts.from_rows(rows, tasks, law, length), query, query @ tasks.mT, law)
