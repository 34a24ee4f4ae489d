"""Measured values, and the record of a fit."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.weights import Arrays


class Estimate(NamedTuple):
    value: float
    stderr: float | None


class Errors(NamedTuple):
    """For each query, what a model expects of its answer's error, as a share of the norm."""

    estimate: np.ndarray
    """Half of all errors in domain are below this."""
    bound: np.ndarray
    """Nine in ten are below this."""


DIVERGED = Estimate(np.inf, None)
"""The error of a method that gave an answer which is not finite."""
LARGEST = float(np.finfo(np.float32).max)
"""An answer beyond this has diverged."""


def mean_of(samples: np.ndarray | list[float]) -> Estimate:
    values = np.asarray(samples, dtype=np.float64)
    if np.isposinf(values).any():
        return DIVERGED
    stderr = float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else None
    return Estimate(float(values.mean()), stderr)


def greatest_of(samples: np.ndarray) -> Estimate:
    """The maximum, with the jackknife's standard error."""
    ordered, count = np.sort(samples), len(samples)
    stderr = float(ordered[-1] - ordered[-2]) * (count - 1) / count if count > 1 else None
    return Estimate(float(ordered[-1]), stderr)


def ratio_of_means(numerators: np.ndarray, denominators: np.ndarray) -> Estimate:
    """E[numerator] / E[denominator], with the delta method's standard error."""
    if np.isposinf(numerators).any():
        return DIVERGED
    ratio = numerators.mean() / denominators.mean()
    spread = mean_of((numerators - ratio * denominators) / denominators.mean())
    return Estimate(float(ratio), spread.stderr)


def has_diverged(answers: np.ndarray, axes: int) -> np.ndarray:
    """Whether each answer has diverged. The first `axes` axes count the answers."""
    return ~(np.abs(answers) < LARGEST).reshape(*answers.shape[:axes], -1).all(axis=-1)


def own_answer(
    name: str, function: Callable[..., Any], arguments: Iterable[np.ndarray], shape: tuple[int, ...]
) -> np.ndarray:
    """The answer of a user's baseline. It is NaN if the baseline's arithmetic breaks down."""
    try:
        answer = np.asarray(function(*(each.copy() for each in arguments)))
    except (OverflowError, FloatingPointError, np.linalg.LinAlgError):
        return np.full(shape, np.nan)
    except ValueError as error:  # SciPy and scikit-learn check for these before they compute
        if not re.search(r"\b(infs?|infinity|nans?)\b", str(error), re.I):
            raise
        return np.full(shape, np.nan)
    if answer.shape != shape:
        raise IclopsError(f"{name or 'it'} must return the shape {shape}, not {answer.shape}")
    return answer


UNGROUPED = "all"


class Score(NamedTuple):
    metric: str
    prompt_length: int | None
    estimate: Estimate
    group: str = UNGROUPED
    horizon: int | None = None
    """In an experiment with rollouts: how many steps ahead the prediction is."""
    method: str | None = None
    """For a fact of a test set: the method that it is filed under, if not the trained model."""


@dataclass(frozen=True)
class Fit:
    start: Arrays
    weights: Arrays
    history: np.ndarray
    """The training loss at each step."""
    converged: bool
    kept_step: int | None = None
    """The step that `weights` are from, if they were chosen on validation tasks."""
    arrays: Arrays = field(default_factory=dict)
    """What else the model's file needs to stand alone, as does `about`."""
    about: dict[str, Any] = field(default_factory=dict)
    snapshots: dict[int, Arrays] = field(default_factory=dict)
    """The weights after some earlier steps."""
