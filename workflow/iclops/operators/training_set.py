"""What the methods of an operators experiment are fitted to, when they are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iclops.core.artefacts import MODEL
from iclops.core.baseline import STAGES
from iclops.core.scores import own_answer
from iclops.core.scoring import Predictor
from iclops.operators.bounds import network_errors
from iclops.operators.layout import Layout, channels_first, channels_last, for_each_axis
from iclops.operators.stored import StoredOperator
from iclops.operators.task_files import read_tasks
from iclops.operators.tasks import Predict, Tasks
from iclops.operators.test_set import Answers, Trial, on_prompt, rolled_out

if TYPE_CHECKING:
    from iclops.operators.forecasting.forecaster import Forecaster


@dataclass(frozen=True)
class TrainingSet:
    layout: Layout
    inputs: dict[str, Path]
    average_views: bool = True

    @property
    def tasks(self) -> Tasks:
        return read_tasks(self.inputs["tasks"], self.layout.evolves)

    def predictor_of(self, function: Callable[..., np.ndarray], name: str = "") -> Predictor:
        """A `function(inputs, outputs, query)` of one task, each of shape (count, points…)."""

        def predict(inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
            predicted = np.empty((*query.shape[:2], *outputs.shape[2:]))
            for task in range(len(query)):
                arguments = inputs[task], outputs[task], query[task]
                predicted[task] = own_answer(name, function, arguments, predicted.shape[1:])
            return predicted

        return on_prompt(predict)

    def stored_predictor(self, role: str, method: str = "transformer") -> Predictor:
        model = StoredOperator.open(self.inputs[role] / MODEL)
        if "forecaster" in model.description:
            return Predictor(partial(_forecasts, model, model.forecaster(STAGES[method])))
        predict = model.network(STAGES[method], self.average_views)
        if not (self.layout.evolves and model.description["sees_pairs"]):
            return on_prompt(predict)
        return Predictor(partial(_bounded_rollouts, predict, len(self.layout.grid)))


def _bounded_rollouts(predict: Predict, axes: int, trial: Trial) -> Answers:
    inputs, outputs, query, truth = trial.questions
    future = rolled_out(partial(predict, inputs, outputs), query, truth.shape[1])
    if inputs.shape[1] < 2:
        return Answers(future)
    with np.errstate(all="ignore"):
        frames = np.concatenate([query, future], axis=1)
        return Answers(future, network_errors(predict, inputs, outputs, frames, axes).bound)


def _forecasts(model: StoredOperator, forecaster: "Forecaster", trial: Trial) -> Answers:
    from iclops.operators.forecasting.forecaster import Conditioned

    axes, (steps, *shape), found = len(model.layout.grid), trial.questions.truth.shape[1:], []
    ends = for_each_axis(model.description["model"]["ends"], axes)
    for task in zip(*trial.questions[:3], strict=True):
        inputs, outputs, (query,) = (channels_first(each, axes) for each in task)
        start = None if np.array_equal(query, outputs[-1]) else query
        forecast = Conditioned(forecaster, inputs, outputs, ends).forecast(steps, start)
        frames = channels_last(forecast.frames, tuple(shape))
        found.append((frames, forecast.errors.bound, forecast.part.name))
    frames, bounds, parts = map(np.array, zip(*found, strict=True))
    return Answers(frames, bounds, parts if forecaster.has_linear else None)
