"""Test prompts for linear systems, and a solver's answer to them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from iclops.core.metric import Outcome
from iclops.core.scores import LARGEST, UNGROUPED, Errors
from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts

QUERIES = 4
MOST_CHOSEN = 32
"""The longest prompt whose pairs a model chooses."""
MOST_SOLVED = 64
"""The longest prompt whose pairs are all solved on a whole mesh."""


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
    """What a model says of its own errors."""

    errors: Errors
    warned: np.ndarray
    """For each task, whether it says that it cannot explain the prompt."""


class Answered(NamedTuple):
    """The answer of a model that bounds its own error."""

    prediction: np.ndarray
    bounded: Bounded

    @classmethod
    def of(cls, tasks: list[tuple[np.ndarray, Errors, bool]]) -> Self:
        prediction, errors, warned = map(np.array, zip(*tasks, strict=True))
        return cls(prediction, Bounded(Errors(*errors.swapaxes(0, 1)), warned))


class OnWholeMesh(NamedTuple):
    """One task's answer, with a number for each unknown of the mesh."""

    prediction: np.ndarray
    bounded: Bounded | None = None


@dataclass(frozen=True, kw_only=True)
class Solution(Outcome):
    squared_norms: Callable[[np.ndarray], np.ndarray]
    truth_squares: np.ndarray
    """Of shape (tasks, queries)."""
    bounded: Bounded | None = None
    is_exact: bool = False
    """Whether the method's risk has a closed form."""
    floor: float | None = None
    """For one layer: its exact relative squared error as m → ∞."""
    in_basis: "Solution | None" = None
    """If this is on the whole mesh: what the model answered in its basis."""
    is_reduced: bool = False
    """Whether that basis is one of eigenfunctions."""

    @cached_property
    def error_squares(self) -> np.ndarray:
        with np.errstate(all="ignore"):
            errors = self.squared_norms(self.prediction - self.truth)
        sizes = np.where(self.truth_squares > 0, self.truth_squares, 1)
        return np.where(errors < LARGEST**2 * sizes, errors, np.inf)

    @property
    def relative_errors(self) -> np.ndarray:
        """NaN where y = 0. A scalar y is often near 0, so a task's queries are then one vector."""
        errors, sizes = self.error_squares, self.truth_squares
        if self.truth.shape[-1] == 1:
            errors, sizes = errors.sum(axis=1, keepdims=True), sizes.sum(axis=1, keepdims=True)
        return np.sqrt(errors / np.where(sizes > 0, sizes, np.nan))
