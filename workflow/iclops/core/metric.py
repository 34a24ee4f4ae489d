"""A metric has a name, a label, a range and a function.

A built-in one is a `Metric` in any module of `<kind>/metrics/`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.own_code import failure_of, own_attribute, own_object
from iclops.core.scores import has_diverged
from iclops.core.streams import stream


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One method's answer to one trial. Each kind's subclass adds what its metrics share."""

    prediction: np.ndarray
    """Of shape (tasks, queries, …), as is `truth`."""
    truth: np.ndarray
    seconds: float
    horizon: int | None = None
    """How many steps ahead a rollout is."""
    channel: str | None = None
    """If the arrays hold one of several channels: the group that its scores are filed under."""
    diverged: bool = False
    """Whether nothing can be measured of it, so that it gets each metric's `worst`."""

    def in_users_units(self) -> tuple[np.ndarray, np.ndarray]:
        return self.prediction, self.truth


class Ratio(NamedTuple):
    """Two values for each task. The score is the ratio of their means."""

    numerators: np.ndarray
    denominators: np.ndarray


Values = np.ndarray | float | Ratio | None
"""One value for each task of a trial, whose mean is the score. None if it does not apply."""


@dataclass(frozen=True)
class Metric:
    name: str
    definition: str
    """Its sentence in the report."""
    function: Callable[[Any], Values] | None = None
    """Measures an `Outcome`. Without one, the values come from a hook: see `scoring.py`."""
    label: str = ""
    """Its name in figures and tables, if that is not its name as a word."""
    range: tuple[float, float] = (-inf, inf)
    worst: float | None = inf
    """What an outcome that has diverged scores. None leaves that to the function."""
    scale: int = 1
    """Figures and tables show it multiplied by this. Claims do not."""
    default: bool = False
    """Whether it is measured although `test.metrics` does not name it."""
    optional: bool = False
    """Whether `test.without` may leave it out, since it is slow and no figure needs it."""
    table: Literal["by_length", "any_length", "training"] | None = "by_length"
    """Where the report shows it: in a table of its own, or in one of two that metrics share."""
    by_class: bool = False
    """Whether it also gets a table by class, where there are classes."""

    def measure(self, outcome: Outcome) -> Values:
        values, expected = self.function and self.function(outcome), (len(outcome.prediction),)
        # A metric may leave out the tasks on which it is undefined.
        if isinstance(values, np.ndarray) and (values.ndim > 1 or values.shape > expected):
            raise IclopsError(f"expected one value for each task, {expected}, not {values.shape}")
        return values


SHARE = 0.0, 1.0


def _seconds(outcome: Outcome) -> Values:
    tasks = len(outcome.prediction)
    return np.full(tasks, outcome.seconds / tasks) if outcome.channel is None else None


SECONDS = Metric(
    "seconds", "The time that one test task takes.", _seconds, "Seconds a task", worst=None
)
CONVERGED = Metric(
    "converged",
    "The share of the fits whose loss had stopped falling.",
    range=SHARE,
    table="training",
)
KEPT_STEP = Metric(
    "kept_step",
    "The step whose weights did best on the tasks that were set aside.",
    table="training",
)


def own_metric(name: str) -> Metric:
    """A user's `file.py:function`, from one task's prediction and truth to a number."""
    function = own_object(name)

    def of_task(prediction: np.ndarray, truth: np.ndarray) -> float:
        if has_diverged(prediction, 0):
            return inf
        value = function(*(np.array(each, np.float64, subok=True) for each in (prediction, truth)))
        if not _number(name, value) > -inf:
            raise IclopsError(f"{name} must return one number, and returned {value!r:.60}")
        return float(value)

    def measure(outcome: Outcome) -> Values:
        if outcome.channel is not None:
            return None
        return np.array(list(map(of_task, *outcome.in_users_units())))

    return Metric(own_attribute(name), "", measure)


def check_own_metric(name: str, shape: tuple[int, ...]) -> None:
    """Try it on made-up arrays. NaN, or an error that their values may cause, does not count."""
    prediction, truth = stream(0, "trial metric").uniform(1, 2, (2, *shape))
    try:
        with np.errstate(all="ignore"):
            value = own_object(name)(prediction, truth)
    except (TypeError, NameError, AttributeError) as error:
        raise IclopsError(failure_of(error, name)) from error
    except Exception:
        return
    _number(name, value)


def _number(name: str, value: Any) -> float:
    value = value[()] if isinstance(value, np.ndarray) else value
    is_number = isinstance(value, Real | np.bool_) or getattr(value, "shape", None) == ()
    if not (is_number and np.isrealobj(value)):
        raise IclopsError(f"{name} must return one number, and returned {value!r:.60}")
    return float(value)
