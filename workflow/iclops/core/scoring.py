"""The one loop that scores every method, of every kind, on the very same prompts.

A **trial** is some test tasks of one group, each with a prompt and its queries. A **test set**
draws the trials of one shift. What needs no sampling, such as an exact risk, comes from two hooks:
`Predictor.scores` and `TestSet.facts`.
"""

import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from iclops.core.metric import Metric, Outcome, Ratio, Values
from iclops.core.scores import UNGROUPED, Estimate, Score, mean_of, ratio_of_means

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5


@dataclass
class Predictor:
    """A method that has been fitted."""

    answer: Callable[[Any], Any]
    """Answers a trial, or gives None if the method does not apply to it."""

    def scores(self, test: Any) -> Iterable[Score]:
        """What it knows of itself on a test set, once the trials are over."""
        return ()


class TestSet(ABC):
    @abstractmethod
    def trials(self, length: int) -> Iterable[Any]:
        """The trials with prompts of this length. Each has a `group`."""

    def answer(self, predictor: Predictor, trial: Any) -> Any:
        return predictor.answer(trial)

    @abstractmethod
    def outcomes(
        self, trial: Any, predictor: Predictor, answer: Any, seconds: float
    ) -> Iterable[Outcome]:
        """The answer beside the truth: whole, or by horizon and channel."""

    def facts(self) -> Iterable[Score]:
        """What holds of the test set itself, whichever method is scored."""
        return ()


def score(
    predictors: Sequence[tuple[str, Predictor]],
    test: TestSet,
    lengths: Sequence[int],
    metrics: Sequence[Metric],
    shift: str = "none",
) -> list[list[Score]]:
    """The scores of each of these named predictors. None depends on the others."""
    found: list[list[Score]] = [[] for _ in predictors]
    reported = -inf
    for place, length in enumerate(lengths, start=1):
        tallies = [_Tally(name, metrics) for name, _ in predictors]
        for number, trial in enumerate(test.trials(length), start=1):
            for (name, predictor), tally in zip(predictors, tallies, strict=True):
                if time.monotonic() > reported + _REPORT_SECONDS:
                    progress = "shift %s, prompt length %d of %d, trial %d, %s"
                    log.info(progress, shift, place, len(lengths), number, name)
                    reported = time.monotonic()
                started = time.perf_counter()
                with _noted(f"(in the method {name}, on prompts of {length})"):
                    answer = test.answer(predictor, trial)
                if answer is not None:
                    seconds = time.perf_counter() - started
                    tally.add(trial.group, test.outcomes(trial, predictor, answer, seconds))
        for scores, tally in zip(found, tallies, strict=True):
            scores += tally.scores(length)
    for scores, (_, predictor) in zip(found, predictors, strict=True):
        scores += predictor.scores(test)
    return found


@contextmanager
def _noted(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        error.add_note(place)
        raise


class _Tally:
    """One method's values at one prompt length, by metric, horizon, channel and group."""

    def __init__(self, method: str, metrics: Sequence[Metric]) -> None:
        self.method, self.metrics = method, [metric for metric in metrics if metric.function]
        self.values: dict[tuple[str, int | None, str | None], dict[str, list[Values]]]
        self.values = defaultdict(lambda: defaultdict(list))

    def add(self, group: str, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            for metric in self.metrics:
                with _noted(f"(in the metric {metric.name}, of the method {self.method})"):
                    values = metric.measure(outcome)
                if values is not None:
                    if outcome.diverged and metric.worst is not None:
                        values = metric.worst
                    self.values[metric.name, outcome.horizon, outcome.channel][group].append(values)

    def scores(self, length: int) -> Iterator[Score]:
        for (metric, horizon, channel), by_group in self.values.items():
            groups = {g: found for g, each in by_group.items() if (found := estimate(each))}
            if groups:
                mean = _mean_over(list(groups.values()))
                rows = {channel: mean} if channel else {UNGROUPED: mean} | groups
                yield from (Score(metric, length, rows[group], group, horizon) for group in rows)


def estimate(values: Sequence[Any]) -> Estimate | None:
    """The score from each trial's values. There is none of no tasks, or relative to nothing."""
    if isinstance(values[0], Ratio):
        numerators, denominators = map(np.concatenate, zip(*values, strict=True))
        return ratio_of_means(numerators, denominators) if denominators.any() else None
    samples = np.hstack(values)
    return mean_of(samples) if len(samples) else None


def _mean_over(groups: list[Estimate]) -> Estimate:
    """The groups count alike. Pooling them would let large values outweigh the others."""
    errors = [group.stderr for group in groups if group.stderr is not None]
    mean = float(np.mean([group.value for group in groups]))
    is_known = errors and np.isfinite(mean)
    return Estimate(mean, float(np.linalg.norm(errors)) / len(groups) if is_known else None)
