"""A model of operators as a model of systems, which reads a prompt's pairs one by one."""

from functools import cache
from typing import Any, Self

from pydantic import model_validator

from iclops.core.own_code import is_own, own_object
from iclops.core.resources import Resources, network
from iclops.core.scores import Fit
from iclops.core.settings import refuse
from iclops.core.weights import Arrays
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver, SystemArchitecture, SystemTraining, TrainingTasks

_LENGTHS = (2, 4, 8, 16, 32)


def names() -> list[str]:
    return [name for name in OperatorModel.names() if not OperatorModel.named(name)._needs_frames]


class PairModel(SystemArchitecture):
    """What `for_systems` adds to a subclass of `OperatorModel`."""

    refused_keys = "start", "start_scale"
    optimisers = "adam", "muon", "sgd"
    most_pairs = 4096
    test_lengths = _LENGTHS

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        for key in filter(dict(self).get, ("slides", "affine_guess")):
            refuse((key, "it applies to the kind operators only"))
        return self

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        lengths = {"mix": _LENGTHS}
        return {"optimiser": "muon", "steps": 2000, "rate": 3e-3, "prompt_length": lengths}

    def resources(self, size: int, train: SystemTraining) -> Resources:
        assert isinstance(self, OperatorModel)
        examples = train.batch * (train.prompt_length.longest + 8)
        step = examples * self.example_bytes(Layout((), size, size))
        return network(step, train.steps).plus(28 * train.tasks * size**2)

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.systems.pair_training import train_pair_model
        from iclops.training.session import session

        assert isinstance(self, OperatorModel)
        tasks = training.operators(), training.whitening, training.seed
        return train_pair_model(self, training.settings, *tasks, session(training.job))

    def solver(self, weights: Arrays, whitening: Whitening, seed: int) -> Solver:
        from iclops.systems.pair_training import PairSolver

        assert isinstance(self, OperatorModel)
        return PairSolver.restore(self, weights, whitening, seed)


def for_systems(name: str) -> type[PairModel] | None:
    """The class of this name, if it is a model of operators."""
    found = own_object(name) if is_own(name) else name in names() and OperatorModel.named(name)
    return _joined(found) if isinstance(found, type) and issubclass(found, OperatorModel) else None


@cache
def _joined(model: type[OperatorModel]) -> type[PairModel]:
    members: dict[str, Any] = {"__module__": __name__, "__doc__": model.__doc__}
    if model is OperatorModel.named("transformer"):
        sentence = (
            "A softmax transformer of {layers} layers, width {width} and {heads} heads. Each pair "
            "(x, y) is a token, and so is the query. It reads the samples, not their moments"
        )
        members |= {"sentence": sentence, "_has_attention": True}
    return type(model.__name__, (PairModel, model), members)
