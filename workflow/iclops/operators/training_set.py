"""What the methods of an operators experiment are fitted to, when they are scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from iclops.core.artefacts import MODEL
from iclops.core.fingerprint import digest
from iclops.core.scores import own_answer
from iclops.core.scoring import Predictor
from iclops.operators.batch import Batch, Predict, taken_by
from iclops.operators.bounds import network_errors
from iclops.operators.layout import Ends, Layout, channels_first, channels_last, for_each_axis
from iclops.operators.stored import StoredOperator
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import Answers, TestPart, Trial, stepping

if TYPE_CHECKING:
    from iclops.operators.forecasting.forecaster import Forecaster

_MOST_KEPT = 4


@dataclass(frozen=True)
class TrainingSet:
    layouts: dict[str, Layout]
    """Those of the parts, by name."""
    inputs: dict[str, Path]
    average_views: bool = True
    device: str = "cpu"

    @cached_property
    def parts(self) -> dict[str, TestPart]:
        return {
            name: TestPart(Tasks.read(self.inputs[f"tasks {place}"]), layout, name)
            for place, (name, layout) in enumerate(self.layouts.items())
        }

    def name_of_part_like(self, trial: Trial) -> str:
        """The one of the trial's name, or else the first with as many channels."""
        channels = trial.questions.layout.input_channels
        alike = (name for name, each in self.layouts.items() if each.input_channels == channels)
        return trial.part if trial.part in self.layouts else next(alike)

    def predictor_of(self, function: Callable[..., np.ndarray], name: str = "") -> Predictor:
        """A `function(inputs, outputs, query)` of one task, each of shape (count, points…).

        It gets the `conditions`, `mask` and `coordinates` if it has parameters of those names.
        """

        def predict(batch: Batch) -> np.ndarray:
            predicted = np.empty((*batch.query.shape[:2], *batch.outputs.shape[2:]))
            known = taken_by(function, batch.known)
            for task in range(len(predicted)):
                given = batch.inputs[task], batch.outputs[task], batch.query[task]
                own = partial(function, **{key: each[task].copy() for key, each in known.items()})
                predicted[task] = own_answer(name, own, given, predicted.shape[1:])
            return predicted

        return stepping(predict)

    def model(self, role: str = "model") -> StoredOperator:
        return replace(StoredOperator.open(self.inputs[role] / MODEL), device=self.device)

    def stored_predictor(self, role: str, stage: str = "weights") -> Predictor:
        model = self.model(role)
        if "forecaster" in model.description:
            ends = for_each_axis(model.description["model"]["ends"], len(model.layout.grid))
            forecaster = model.forecaster(stage)
            return Predictor(lambda trial: forecasts(forecaster, ends, trial.questions))
        predict = model.applied(model.network(stage), self.average_views)
        if not model.description["sees_pairs"]:
            return Predictor(partial(_once_for_all_lengths, predict, {}))
        return Predictor(lambda trial: _with_bounds(predict, trial.questions))


def _once_for_all_lengths(predict: Predict, kept: dict[str, np.ndarray], trial: Trial) -> Answers:
    """Prompts of every length have the same queries, and `no_prompt` sees nothing else."""
    batch = trial.questions
    asked = batch.query, *(each[:, batch.pairs :] for each in batch.known.values())
    if (key := digest(b"".join(each.tobytes() for each in asked))) not in kept:
        if len(kept) == _MOST_KEPT:
            del kept[next(iter(kept))]
        kept[key] = predict(batch)
    return Answers(kept[key])


def _with_bounds(predict: Predict, batch: Batch) -> Answers:
    future = predict(batch)
    if batch.pairs < 2 or not batch.layout.evolves:
        return Answers(future)
    with np.errstate(all="ignore"):
        return Answers(future, network_errors(predict, batch, future).bound)


def forecasts(forecaster: "Forecaster", ends: tuple[Ends, ...], batch: Batch) -> Answers:
    from iclops.operators.forecasting.forecaster import Conditioned

    found = []
    for task in zip(batch.inputs, batch.outputs, batch.query, strict=True):
        inputs, outputs, (query,) = (channels_first(each, len(ends)) for each in task)
        start = None if np.array_equal(query, outputs[-1]) else query
        forecast = Conditioned(forecaster, inputs, outputs, ends).forecast(batch.steps, start)
        frames = channels_last(forecast.frames, batch.layout.output_shape)
        found.append((frames, forecast.errors.bound, forecast.part.name))
    frames, bounds, parts = map(np.array, zip(*found, strict=True))
    return Answers(frames, bounds, parts if forecaster.network else None)
