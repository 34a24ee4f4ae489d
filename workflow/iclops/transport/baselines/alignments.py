"""Methods of batch correction. They are scored where a two-sided model is tested on groups."""

from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.extras import needing
from iclops.core.scoring import Predictor
from iclops.transport import classical
from iclops.transport.test_set import on_prompt
from iclops.transport.training_set import TrainingSet

_NEIGHBOURS = 5


class _OnGroups(Baseline):
    default = True

    def suits(self, point: Any, test: Any) -> bool:
        families = [point.tasks.family, *(s.tasks.get("family") for s in test.shifts.values())]
        return "groups" in families

    def _predictor(self, function: classical.Map) -> Predictor:
        answer = on_prompt(function).answer
        return Predictor(lambda trial: answer(trial) if trial.truth is None else None)


class Align(_OnGroups):
    """The trained model's batch correction, which leaves unmatched what the target lacks."""

    name, label, rank, reads_model = "align", "Aligned", 1, True
    stage = "weights"

    def suits(self, point: Any, test: Any) -> bool:
        return super().suits(point, test) and getattr(point.model, "align_steps", 0) != 0

    def fit(self, training: TrainingSet) -> Predictor:
        return self._predictor(training.two_sided().align_function(self.stage))


class UntrainedAlign(Align):
    """The same batch correction, with the weights that its training started from."""

    name, label, rank = "align_untrained", "Aligned, untrained", 2
    stage = "start"


class Unbalanced(_OnGroups):
    """The map of POT's unbalanced plan, debiased and smoothed, in three rounds."""

    name, label, rank = "unbalanced", "Unbalanced map", 25

    def fit(self, training: TrainingSet) -> Predictor:
        return self._predictor(classical.unbalanced_map)


class Harmony(_OnGroups):
    """Harmony (Korsunsky et al.), from harmonypy with its defaults. It moves both samples, so its
    move of the target is then undone."""

    name, label, rank, default = "harmony", "Harmony", 26, False
    extra = "harmonypy", "rivals"

    def fit(self, training: TrainingSet) -> Predictor:
        return self._predictor(harmony_map)


def harmonised(source: np.ndarray, target: np.ndarray) -> list[np.ndarray]:
    """Both samples, as Harmony leaves them."""
    with needing(*Harmony.extra):
        from harmonypy import run_harmony

    batches = {"batch": np.repeat(["source", "target"], [len(source), len(target)])}
    found = run_harmony(np.vstack([source, target]), batches, "batch", verbose=False)
    return np.split(np.asarray(found.Z_corr, np.float64), [len(source)])


def harmony_map(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Harmony has no map of new points, so each moves as its nearest neighbours do."""
    from sklearn.neighbors import KNeighborsRegressor

    start, end = harmonised(source, target)
    for before, after in (source, start), (end, target):
        nearest = KNeighborsRegressor(min(_NEIGHBOURS, len(before))).fit(before, after - before)
        query = query + nearest.predict(query)
    return query
