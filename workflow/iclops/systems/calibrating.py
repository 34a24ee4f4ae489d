"""The learned prior of a PDE on a mesh, as it is scored."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from iclops.core.scores import Errors, Estimate, Score
from iclops.pde.calibration.calibrator import Calibrator
from iclops.pde.calibration.posterior import Posterior
from iclops.systems.mesh_tests import MeshTrial, WholeMeshPredictor
from iclops.systems.trials import Answered, Bounded, OnWholeMesh, Trial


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


def _answered(posterior: Posterior, query: np.ndarray) -> tuple[np.ndarray, Errors, bool]:
    answer = posterior.solve(query)
    return answer, posterior.errors(answer), posterior.is_unexplained
