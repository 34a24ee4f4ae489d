"""What the methods of an operators experiment are fitted to, when they are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from iclops.core.artefacts import MODEL
from iclops.core.baseline import STAGES
from iclops.core.scores import own_answer
from iclops.core.scoring import Predictor
from iclops.operators.layout import Layout
from iclops.operators.stored import StoredOperator
from iclops.operators.task_files import read_tasks
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import on_prompt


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
        return on_prompt(model.network(STAGES[method], self.average_views))
