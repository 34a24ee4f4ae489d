"""The solver within the transformer for pairs, without the transformer."""

from functools import cache
from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.operators.tasks import Map
from iclops.operators.test_set import Trial, learning
from iclops.operators.training_set import TrainingSet

_TASKS = 128


class AffineGuess(Baseline):
    """The transformer's affine guess, with no network to correct it. Least squares writes the query
    as an affine combination of the pairs' inputs, and the answer is that of their outputs."""

    name, label, rank, is_within_model = "affine_guess", "Affine guess alone", 5, True

    def suits(self, point: Any, test: Any) -> bool:
        return not point.tasks.layout.evolves

    def is_default(self, point: Any) -> bool:
        return bool(getattr(point.model, "affine_guess", False))

    def fit(self, training: TrainingSet) -> Predictor:
        import torch

        from iclops.operators.models._affine import affine_guess

        @cache
        def units(name: str) -> tuple[np.ndarray, np.ndarray]:
            """As in the model, each channel is centred and scaled by the training tasks."""
            part = training.parts[name]
            inputs = part.tasks.inputs[:: max(1, len(part.tasks.inputs) // _TASKS)]
            values = inputs.reshape(-1, part.layout.input_channels).astype(np.float64)
            spread = np.nanstd(values, axis=0)
            return np.nanmean(values, axis=0), np.where(spread > 0, spread, 1)

        def learn(trial: Trial) -> Map:
            batch, (mean, spread) = trial.questions, units(training.name_of_part_like(trial))
            outputs = torch.tensor(batch.outputs.reshape(*batch.outputs.shape[:2], -1))

            def guess(query: np.ndarray) -> np.ndarray:
                examples = (np.concatenate([batch.inputs, query], axis=1) - mean) / spread
                inputs = torch.tensor(examples.reshape(*examples.shape[:2], 1, -1))
                found = affine_guess(inputs, outputs[:, :, None]).output[:, batch.pairs :]
                return found.numpy().reshape(*query.shape[:2], *batch.outputs.shape[2:])

            return guess

        return learning(learn)
