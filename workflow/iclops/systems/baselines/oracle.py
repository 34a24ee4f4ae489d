from typing import Any

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.test_set import Solving
from iclops.systems.training_set import TrainingSet


class Oracle(Baseline):
    """One layer with P = I and Q = Σ⁻¹ for the training covariance Σ, which is the theory's answer
    for endless prompts. It is not trained."""

    name, label, rank, default = "oracle", "Oracle", 10, True

    def suits(self, point: Any, test: Any) -> bool:
        return not point.covariates._is_trajectory

    def fit(self, training: TrainingSet) -> Predictor:
        return Solving(OneLayer.oracle(training.problem.whitening))
