"""What can be had without learning from the prompt, and with knowing the equation."""

from typing import Any, ClassVar

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.operators.tasks import Map
from iclops.operators.test_set import Trial, learning, stepping
from iclops.operators.training_set import TrainingSet


class NoPrompt(Baseline):
    """The same network, trained for as long on the same queries, with one fixed pair in place of
    every prompt."""

    name, label, rank, default = "no_prompt", "No prompt", 10, True
    retrains: ClassVar[dict[str, Any]] = {"sees_pairs": False}

    def suits(self, point: Any, test: Any) -> bool:
        return not point.model._fits_equations

    def fit(self, training: TrainingSet) -> Predictor:
        return training.stored_predictor(self.name)


class LastFrame(Baseline):
    """The query itself: nothing changes."""

    name, label, rank, default = "last_frame", "Last frame", 20, True

    def suits(self, point: Any, test: Any) -> bool:
        return point.tasks.layout.evolves

    def fit(self, training: TrainingSet) -> Predictor:
        return stepping(lambda batch: batch.query)


class KnownForm(Baseline):
    """A yardstick, and no rival: it is told the equation and its solver, and fits only the
    coefficients to the prompt."""

    name, label, rank, default = "known_form", "Fit of the known form", 90, True

    def suits(self, point: Any, test: Any) -> bool:
        """In a mix it might answer some parts only, and its mean would not be the others'."""
        return len(point.tasks._parts) == 1

    def fit(self, training: TrainingSet) -> Predictor:
        def learn(trial: Trial) -> Map | None:
            batch = trial.questions
            return trial.known_form(batch.inputs, batch.outputs) if trial.known_form else None

        return learning(learn)
