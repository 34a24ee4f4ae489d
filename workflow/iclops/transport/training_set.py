"""What the methods of a transport experiment are fitted to, when they are scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from iclops.core.artefacts import MODEL
from iclops.core.scores import Score, own_answer
from iclops.core.scoring import Predictor
from iclops.core.units import Units
from iclops.training.settings import training_count
from iclops.transport.family import FamilyTrials
from iclops.transport.test_set import TransportTests, in_units, on_prompt
from iclops.transport.training_tasks import FamilyData
from iclops.transport.trials import Trial

if TYPE_CHECKING:
    from iclops.transport.trained.networks import TwoSidedNetworks
    from iclops.transport.trained.one_source import TrainedTransporter


@dataclass
class TrainingSet(FamilyData):
    measures_gap: bool = False

    def predictor_of(self, function: Callable[..., np.ndarray], name: str = "") -> Predictor:
        """A `function(source, target, query)` in the user's units, with one point in each row."""

        def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
            return own_answer(name, function, (source, target, query), query.shape)

        def answer(trial: Trial) -> np.ndarray:
            users = in_units(moved, *(units.inverse for units in trial.units))
            return users(trial.source, trial.target, trial.query)

        return Predictor(answer)

    def stored_predictor(self, role: str, stage: str = "weights") -> Predictor:
        if not self.extent.one_source:
            return on_prompt(self.two_sided().map_function(stage))
        return _OneSourceModel(self, stage)

    def two_sided(self) -> "TwoSidedNetworks":
        from iclops.transport.trained.networks import TwoSidedNetworks

        return TwoSidedNetworks.open(self.inputs["model"] / MODEL)

    def model(self) -> "TrainedTransporter":
        from iclops.transport.trained.one_source import TrainedTransporter

        model, samples = TrainedTransporter.open(self.inputs["model"] / MODEL), self.source.samples
        return model if samples is None else model.with_source(samples)


class _OneSourceModel(Predictor):
    def __init__(self, training: TrainingSet, stage: str) -> None:
        model, is_data_set = training.model(), training.family._is_data_set
        by_column = is_data_set and model.scales_columns
        move = partial(model.transport_map(stage).move, by_column=by_column)
        unscored = Units() if is_data_set else model.units
        super().__init__(on_prompt(in_units(move, Units(), unscored)).answer)
        self.quadratic_penalty = model.quadratic_penalty
        self.train, self.measures_gap = model.description["train"], training.measures_gap

    def scores(self, test: TransportTests) -> Iterator[Score]:
        if self.measures_gap and test.is_in_domain and isinstance(test.tasks, FamilyTrials):
            from iclops.transport.gap import generalisation_gap

            seen = training_count(self.train["tasks"], self.train["validation"])
            for length in test.lengths:
                gap = generalisation_gap(self.answer, test.tasks, seen, length, test.count)
                yield Score("generalisation_gap", length, gap)
