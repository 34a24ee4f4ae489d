"""Classical maps. Beside a model of one source they are told that source, which only helps them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scores import Score, mean_of
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.transport import classical
from iclops.transport.classical import AffineMap, NotConverged
from iclops.transport.test_set import on_prompt
from iclops.transport.training_set import TrainingSet
from iclops.transport.trials import Trial
from iclops.transport.tuning import SMOOTHINGS, tuned_on_pairs, tuned_smoothing

_RIDGES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6)
_SOURCE_POINTS = 1024
_TUNING_TRIALS = 10


class GaussianPlugIn(Baseline):
    """The optimal map to the Gaussian that has the prompt's mean and covariance. Beside a two-sided
    model it estimates the source's too, with a ridge that training pairs choose."""

    name, label, rank, default = "gaussian_plugin", "Gaussian plug-in", 10, True

    def fit(self, training: TrainingSet) -> Predictor:
        if training.extent.one_source:
            return Predictor(lambda t: AffineMap.plug_in(training.source, t.target)(t.query))
        return Predictor(tuned_on_pairs(classical.gaussian_map, _RIDGES, training.tasks("tuning")))


class Entropic(Baseline):
    """The map of Sinkhorn's plan to the prompt. Training tasks choose its ε."""

    name, label, rank, default = "entropic", "Entropic map", 20, True

    def fit(self, training: TrainingSet) -> Predictor:
        tuning, points = training.tasks("tuning"), _known_source(training)
        if not training.extent.one_source:
            return _Iterated(tuned_on_pairs(classical.entropic_map, SMOOTHINGS, tuning))

        @cache
        def smoothing(length: int) -> float:
            trials = islice(tuning.draw(length, _TUNING_TRIALS), _TUNING_TRIALS)
            return tuned_smoothing([replace(trial, source=points(length)) for trial in trials])

        return _Iterated(
            lambda t: classical.entropic_map(
                points(t.length), t.target, t.query, smoothing(t.length)
            )
        )


class NearestNeighbour(Baseline):
    """The exact plan to the prompt, at the source point nearest to the query."""

    name, label, rank = "nearest_neighbour", "Nearest neighbour", 60

    def is_default(self, point: Any) -> bool:
        return point.model.reads_source

    def fit(self, training: TrainingSet) -> Predictor:
        if not training.extent.one_source:
            return on_prompt(classical.nearest_neighbour_map)
        points = _known_source(training)
        return Predictor(
            lambda t: classical.nearest_neighbour_map(points(t.length), t.target, t.query)
        )


def _known_source(training: TrainingSet) -> Callable[[int], np.ndarray]:
    """Samples of the one source, for a prompt length."""

    @cache
    def points(length: int) -> np.ndarray:
        rng = stream(training.seed, "known source")
        return training.source.sample(rng, max(length, _SOURCE_POINTS))

    return points


class _Iterated(Predictor):
    """It answers with the last step of an iteration that has not converged, and counts those."""

    def __init__(self, iterate: Callable[[Trial], np.ndarray]) -> None:
        self.stopped: dict[int, list[float]] = defaultdict(list)

        def answer(trial: Trial) -> np.ndarray:
            try:
                points, stopped = iterate(trial), False
            except NotConverged as last:
                points, stopped = last.moved, True
            self.stopped[trial.length].append(stopped)
            return points

        super().__init__(answer)

    def scores(self, test: object) -> Iterator[Score]:
        for length in list(self.stopped):
            if any(flags := self.stopped.pop(length)):
                yield Score("unconverged", length, mean_of(flags))
