"""The test prompts of one shift, and a method's points for one of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from iclops.core.metric import Outcome
from iclops.core.scoring import Predictor, TestSet
from iclops.core.units import Units
from iclops.transport.classical import Map
from iclops.transport.trials import Trial, Trials

_FARTHEST = 1e12  # times a trial's greatest value; beyond it, distances overflow in float32


@dataclass
class Sampler(Predictor):
    """A method that makes samples of the target, and is no map of the queries."""


def on_prompt(function: Map) -> Predictor:
    """From a function of (source, target, query), each with one point in each row."""
    return Predictor(lambda t: function(t.source.copy(), t.target.copy(), t.query.copy()))


def in_units(function: Map, sources: Units, targets: Units) -> Map:
    """The map of a function that works on standard values."""

    def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
        return targets.restore(
            function(sources.standard(source), targets.standard(target), sources.standard(query))
        )

    return moved


@dataclass(frozen=True, kw_only=True)
class Moved(Outcome):
    """Its `truth` is the optimal map at the queries or, where that is unknown, the reference."""

    trial: Trial
    is_map: bool
    quadratic_penalty: float | None
    """λ, for a linear map that was trained on the quadratic loss."""

    @property
    def points(self) -> np.ndarray:
        return self.prediction[0]

    def in_users_units(self) -> tuple[np.ndarray, np.ndarray]:
        targets = self.trial.units[1]
        return targets.restore(self.prediction), targets.restore(self.truth)


@dataclass
class TransportTests(TestSet):
    tasks: Trials
    count: int
    lengths: tuple[int, ...] = ()
    is_in_domain: bool = True
    units: tuple[Units, Units] = field(default_factory=lambda: (Units(), Units()))

    def trials(self, length: int) -> Iterator[Trial]:
        for trial in self.tasks.draw(length, self.count):
            yield replace(trial, length=length, units=self.units)

    def outcomes(
        self, trial: Trial, predictor: Predictor, answer: np.ndarray, seconds: float
    ) -> Iterator[Moved]:
        points = np.asarray(answer, dtype=np.float64)
        reach = max(np.abs(trial.query).max(), np.abs(trial.reference).max())
        diverged = not np.abs(points).max() <= _FARTHEST * reach
        yield Moved(
            # The queries stand in for lost points, to tell which metrics this trial has.
            prediction=(trial.query if diverged else points)[None],
            truth=(trial.reference if trial.truth is None else trial.truth)[None],
            seconds=seconds,
            diverged=diverged,
            trial=trial,
            is_map=not isinstance(predictor, Sampler),
            quadratic_penalty=getattr(predictor, "quadratic_penalty", None),
        )
