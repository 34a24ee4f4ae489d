from collections.abc import Iterator
from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scores import Score, mean_of, ratio_of_means
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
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
        if (model := training.model).is_calibrating:
            from iclops.systems.calibrating import ChoosingLoads

            settings = model.whitening.noise, model.usual_loads, training.candidates or 0
            return ChoosingLoads(training.problem.calibrator, *settings)
        solver = model.predictor()
        assert isinstance(solver, PriorSolver)
        return Chooser(solver, training.candidates or 0)


class Chooser(Predictor):
    """It answers no trial, since it makes its own prompts."""

    def __init__(self, solver: PriorSolver, candidates: int) -> None:
        super().__init__(lambda trial: None)
        self.solver, self.candidates = solver, candidates

    def scores(self, test: SystemTests) -> Iterator[Score]:
        law, rng = test.law, stream(test.seed, f"{test.split} candidates")
        lengths = [m for m in test.lengths if m < min(law.dim, MOST_CHOSEN + 1)]

        def draw(count: int) -> np.ndarray:
            if law.sample:
                return law.sample(rng, count)
            return rng.standard_normal((count, law.dim)) @ law.root.T

        errors, truths = [], []
        for operator in test.operators:
            query, x = draw(QUERIES), draw(1)[0]
            inputs, outputs, found = [], [], {}
            for length in range(1, max(lengths) + 1):
                inputs.append(x)
                outputs.append(operator @ x + law.noise * rng.standard_normal(law.dim))
                root = self.solver.whitening.root
                pairs = Pairs.of(np.array(inputs), np.array(outputs), length, root)
                belief = self.solver.condition(pairs)
                found[length] = law.squared_norms(query @ (belief.operator - operator).T)
                if length < max(lengths):
                    offered = draw(self.candidates)
                    x = offered[self.solver.most_informative(belief, offered)]
            errors.append(found)
            truths.append(law.squared_norms(query @ operator.T))
        truth = np.array(truths)
        for length in lengths:
            squares = np.array([found[length] for found in errors])
            yield Score("relative_error", length, mean_of(np.sqrt(squares / truth).mean(axis=1)))
            yield Score("relative_mse", length, ratio_of_means(squares.mean(1), truth.mean(1)))
