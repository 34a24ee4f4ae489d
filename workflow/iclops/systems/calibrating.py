"""The learned prior of a PDE on a mesh, as it is scored."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from iclops.core.scores import Errors, Estimate, Score, mean_of, ratio_of_means
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.pde.calibration.calibrator import Calibrator
from iclops.pde.calibration.design import best_load
from iclops.pde.calibration.posterior import Posterior
from iclops.systems.mesh_tests import MeshTrial, WholeMeshPredictor
from iclops.systems.trials import MOST_CHOSEN, QUERIES, Answered, Bounded, OnWholeMesh, Trial


class Calibrating(WholeMeshPredictor):
    def __init__(self, calibrator: Calibrator, noise: float) -> None:
        """It is told the `noise` of its training, and estimates any other."""
        super().__init__(self._answer)
        self.calibrator, self.noise = calibrator, noise or None

    def _answer(self, trial: Trial) -> OnWholeMesh | Answered:
        if isinstance(trial, MeshTrial):
            posterior = self.calibrator.condition(
                trial.loads, trial.readings, trial.probes, self.noise
            )
            answer, errors, warned = _answered(posterior, trial.whole_query)
            return OnWholeMesh(answer, Bounded(errors, np.array([warned])))
        prompts, count = trial.prompts, trial.prompts.inputs.shape[1]
        mixing = np.sqrt(prompts.length) * np.eye(count)
        if prompts.length > count and not trial.law.noise:  # the further pairs depend on these
            mixing = np.vstack([mixing, mixing.mean(axis=0)])
        rows = [
            _answered(self.calibrator.condition(mixing @ x, mixing @ y, noise=self.noise), query)
            for x, y, query in zip(prompts.inputs, prompts.outputs, trial.query, strict=True)
        ]
        return Answered.of(rows)

    def scores(self, test: Any) -> Iterator[Score]:
        if test.is_in_domain:
            yield Score("prior_rank", None, Estimate(float(self.calibrator.coefficients.own), 0.0))


class ChoosingLoads(Predictor):
    """It answers no trial, since it makes its own prompts."""

    def __init__(
        self, calibrator: Calibrator, noise: float, usual: np.ndarray, offered: int
    ) -> None:
        super().__init__(lambda trial: None)
        self.calibrator, self.noise, self.usual, self.offered = calibrator, noise, usual, offered

    def scores(self, test: Any) -> Iterator[Score]:
        tasks, mesh = test.mesh_tasks, self.calibrator.mesh
        lengths = [m for m in test.lengths if m < min(test.law.dim, MOST_CHOSEN + 1)]
        errors, sizes = np.zeros((2, max(lengths), len(test.operators), QUERIES))
        for index, system in enumerate(tasks.systems()):
            rng = stream(test.seed, f"{test.split} loads", index)
            at, query, loads = tasks.probes(rng), tasks.sample(rng, QUERIES), tasks.sample(rng, 1)
            truth = system.solve(query)
            for count in range(max(lengths)):
                readings = tasks.readings(system.solve(loads), at, rng)
                posterior = self.calibrator.condition(loads, readings, at, self.noise or None)
                errors[count, index] = mesh.squared_norms(posterior.solve(query) - truth)
                sizes[count, index] = mesh.squared_sizes(truth)
                if count + 1 < max(lengths):
                    offered = tasks.sample(rng, self.offered)
                    loads = np.vstack([loads, offered[best_load(posterior, self.usual, offered)]])
        for length in lengths:
            squares, truth = errors[length - 1], sizes[length - 1]
            yield Score("relative_error", length, mean_of(np.sqrt(squares / truth).mean(axis=1)))
            yield Score("relative_mse", length, ratio_of_means(squares.mean(1), truth.mean(1)))


def _answered(posterior: Posterior, query: np.ndarray) -> tuple[np.ndarray, Errors, bool]:
    answer = posterior.solve(query)
    return answer, posterior.errors(answer), posterior.is_unexplained
