from collections.abc import Iterator
from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scores import Score, mean_of, ratio_of_means
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.pde.calibration.design import best_load
from iclops.systems.covariance import gaussian
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.test_set import SystemTests
from iclops.systems.training_set import TrainingSet
from iclops.systems.trials import MOST_CHOSEN, QUERIES


class ChosenPairs(Baseline):
    """The learned prior on prompts of its own. The first pair is random, and it picks each later
    one among new random right-hand sides."""

    name, label = "transformer+chosen_pairs", "Trained model, chosen pairs"
    rank, default, reads_model = 90, True, True

    def suits(self, point: Any, test: Any) -> bool:
        return bool(test.candidates) and point.model.architecture == "learned_prior"

    def fit(self, training: TrainingSet) -> Predictor:
        return _Chooser(training)


class _Chooser(Predictor):
    """It answers no trial, since it makes its own prompts."""

    def __init__(self, training: TrainingSet) -> None:
        super().__init__(lambda trial: None)
        self.model, self.problem = training.model, training.problem
        self.candidates = training.candidates or 0

    def scores(self, test: SystemTests) -> Iterator[Score]:
        lengths = [m for m in test.lengths if m < min(test.law.dim, MOST_CHOSEN + 1)]
        squares = self._on_mesh if self.model.is_calibrating else self._on_matrices
        errors, truth = squares(test, max(lengths))
        for length in lengths:
            found = errors[length - 1]
            yield Score("relative_error", length, mean_of(np.sqrt(found / truth).mean(axis=1)))
            yield Score("relative_mse", length, ratio_of_means(found.mean(1), truth.mean(1)))

    def _on_matrices(self, test: SystemTests, longest: int) -> tuple[np.ndarray, np.ndarray]:
        """The squared errors as (lengths, tasks, queries), and the solutions' squared norms."""
        solver, law = self.model.predictor(), test.law
        assert isinstance(solver, PriorSolver)
        rng, draw = stream(test.seed, f"{test.split} candidates"), law.sample or gaussian(law.root)
        errors, truths = np.zeros((longest, len(test.operators), QUERIES)), []
        for index, operator in enumerate(test.operators):
            query, x = draw(rng, QUERIES), draw(rng, 1)[0]
            truths.append(law.squared_norms(query @ operator.T))
            inputs, outputs = [], []
            for length in range(1, longest + 1):
                inputs.append(x)
                outputs.append(operator @ x + law.noise * rng.standard_normal(law.dim))
                pairs = Pairs.of(np.array(inputs), np.array(outputs), length, solver.whitening.root)
                belief = solver.condition(pairs)
                misses = query @ (belief.operator - operator).T
                errors[length - 1, index] = law.squared_norms(misses)
                if length < longest:
                    offered = draw(rng, self.candidates)
                    x = offered[solver.most_informative(belief, offered)]
        return errors, np.array(truths)

    def _on_mesh(self, test: SystemTests, longest: int) -> tuple[np.ndarray, np.ndarray]:
        """The same, by calibration."""
        tasks, calibrator = test.mesh_tasks, self.problem.calibrator
        mesh, noise, usual = calibrator.mesh, self.model.whitening.noise, self.model.usual_loads
        errors, truths = np.zeros((longest, len(test.operators), QUERIES)), []
        for index, system in enumerate(tasks.systems()):
            rng = stream(test.seed, f"{test.split} loads", index)
            at, query, loads = tasks.probes(rng), tasks.sample(rng, QUERIES), tasks.sample(rng, 1)
            truths.append(mesh.squared_sizes(truth := system.solve(query)))
            for length in range(1, longest + 1):
                readings = tasks.readings(system.solve(loads), at, rng)
                posterior = calibrator.condition(loads, readings, at, noise or None)
                errors[length - 1, index] = mesh.squared_norms(posterior.solve(query) - truth)
                if length < longest:
                    offered = tasks.sample(rng, self.candidates)
                    loads = np.vstack([loads, offered[best_load(posterior, usual, offered)]])
        return errors, np.array(truths)
