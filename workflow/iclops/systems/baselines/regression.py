"""Linear fits to the prompt, and the training tasks' mean with and without such a fit."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver
from iclops.systems.solvers import least_squares, tuned_ridge
from iclops.systems.test_set import Solving
from iclops.systems.training_set import TrainingSet
from iclops.systems.trials import Trial


class LeastSquares(Baseline):
    """The linear map that fits the prompt's pairs best."""

    name, label, rank, default = "least_squares", "Least squares", 20, True

    def fit(self, training: TrainingSet) -> Predictor:
        return Solving(least_squares)


class NoPrompt(Baseline):
    """The training tasks' mean map from x to y, applied to the query. Of all predictions that
    ignore the prompt, it has the least squared error."""

    name, label, rank, default = "no_prompt", "No prompt", 30, True
    follows_training = True

    def fit(self, training: TrainingSet) -> Predictor:
        return Solving(training.mean)


class Ridge(Baseline):
    """Least squares with a penalty, which is chosen on training tasks."""

    name, label, rank, default = "ridge", "Ridge", 70, True

    def suits(self, point: Any, test: Any) -> bool:
        return _is_noisy(point, test)

    def fit(self, training: TrainingSet) -> Predictor:
        operators, seed = training.operators, training.problem.seed
        return _for_each_law(
            lambda law: tuned_ridge(operators, law, seed), lambda trial: bool(trial.law.noise)
        )


class MeanAndLeastNorm(Baseline):
    """That mean, with the least change that fits the pairs. It is scored where m < d, since beyond
    that it is least squares."""

    name, label, rank, default = "no_prompt+min_norm", "Mean + least-norm fit", 71, True
    follows_training = True

    def suits(self, point: Any, test: Any) -> bool:
        return min(test.prompt_length) < point.tasks.size

    def fit(self, training: TrainingSet) -> Predictor:
        return _for_each_law(lambda law: training.mean.corrected_by(least_squares), _is_short)


class MeanAndRidge(Baseline):
    """That mean, with a ridge fit to what it leaves of the pairs. The penalty is chosen on training
    tasks. It is scored where m < d, or where the labels are noisy."""

    name, label, rank, default = "no_prompt+ridge", "Mean + ridge", 72, True
    follows_training = True

    def suits(self, point: Any, test: Any) -> bool:
        return min(test.prompt_length) < point.tasks.size or _is_noisy(point, test)

    def fit(self, training: TrainingSet) -> Predictor:
        mean, seed = training.mean, training.problem.seed
        rests = training.operators - mean.operator
        return _for_each_law(
            lambda law: mean.corrected_by(tuned_ridge(rests, law, seed)),
            lambda trial: bool(trial.law.noise) or _is_short(trial),
        )


def _is_noisy(point: Any, test: Any) -> bool:
    shifted = (shift.covariates.get("label_noise", 0) for shift in test.shifts.values())
    return any(map(float, (point.covariates.label_noise, *shifted)))


def _is_short(trial: Trial) -> bool:
    return trial.prompts.length < trial.law.dim


def _for_each_law(
    make: Callable[[Whitening], Solver], applies: Callable[[Trial], bool]
) -> Predictor:
    """A solver that is tuned anew for each shift's covariates and noise."""
    solver = lru_cache(1)(make)
    return Predictor(lambda t: solver(t.law)(t.prompts, t.query) if applies(t) else None)
