"""What a model for linear systems provides, and what it is trained on."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from iclops.core.artefacts import read_array
from iclops.core.job import Job
from iclops.core.method import Model
from iclops.core.resources import Resources
from iclops.core.settings import Count, Mix, Positive, Settings, TaskCount, refuse
from iclops.core.weights import Arrays
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.prompts import Prompts
from iclops.training.settings import SnapshotSteps, ValidationShare, check_snapshots

Solver = Callable[[Prompts, np.ndarray], np.ndarray]
"""(prompts, queries of shape (tasks, queries, d)) → predictions, (tasks, queries, outputs)."""


class SystemTraining(Settings):
    """The `train` of a systems experiment."""

    tasks: TaskCount = 5000
    """The number N of training tasks."""
    prompt_length: Mix = Mix(mix=(2000,))
    """The number n of pairs in a training prompt, or `{mix: [...]}` to train on several lengths. A
    learned prior chooses its settings on prompts of these lengths, by default 1, 4 and 16."""
    optimiser: Literal["lbfgs", "adam", "muon", "sgd"] = "lbfgs"
    """For `one_layer`: `lbfgs`, which runs until it converges, or `adam` or `sgd`, which use all
    tasks in each step. For networks: `adam`, [`muon` or `sgd`](training.md)."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 2000
    """The number of training steps. L-BFGS stops earlier if it converges."""
    rate: Positive = 1e-3
    """The learning rate. For a network with Adam or Muon, it is the peak of the schedule."""
    batch: Count = 64
    """The number of tasks in each training step of a network. `one_layer` always uses all tasks."""
    validation: ValidationShare = 0
    """The share of the training tasks that is set aside to [choose the best
    weights](training.md). It does not apply to `one_layer`. For a learned prior the
    default is 0.2."""
    start: Literal["small", "identity", "diagonal"] = "small"
    """The initial (P, Q) of `one_layer`, in coordinates in which x has unit covariance. `small` is
    (I/10, I/10), `identity` is (I, I), and `diagonal` is (K, K⁻¹) for a random diagonal K."""
    start_scale: Positive = 1
    """For `start: diagonal`: the diagonal entries of the initial P are uniform between this number
    and twice this number."""
    snapshots: SnapshotSteps = ()
    """The steps whose weights are [kept and scored](training.md) besides the last."""

    @model_validator(mode="after")
    def _has_these_steps(self) -> Self:
        if self.snapshots and self.optimiser == "lbfgs":
            refuse(("snapshots", "L-BFGS has no fixed steps; set `optimiser` to adam or sgd"))
        check_snapshots(self.snapshots, self.steps, self.validation)
        return self


@dataclass(frozen=True)
class TrainingTasks:
    family: Systems
    covariates: Covariates
    whitening: Whitening
    settings: SystemTraining
    seed: int
    job: Job

    def operators(self) -> np.ndarray:
        """From the store if the plan has put them there, and else drawn anew."""
        if "tasks" in self.job.inputs:
            found = read_array(self.job.inputs["tasks"], "operators.0")
        else:
            found = self.family.tasks("train", self.seed, self.settings.tasks)
        return self.covariates.check_operators(found)


class SystemArchitecture(Model):
    """The `model` of a systems experiment."""

    package: ClassVar[str] = "iclops.systems.models"
    reads_operators: ClassVar[bool] = True
    """Whether its fit takes the training tasks as their solution operators, all at once."""
    refused_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of `train` that it has no use for."""
    optimisers: ClassVar[tuple[str, ...]] = ()
    most_pairs: ClassVar[float] = np.inf
    """The longest prompt that it can read."""
    test_lengths: ClassVar[tuple[int, ...]] = (1000, 4000, 16000)
    """The default of `test.prompt_length`."""
    _has_attention: ClassVar[bool] = False
    """Whether its solver has `attention(inputs, outputs, query)`."""

    architecture: str
    """One of the built-in models below, or your own as `file.py:Class`."""

    @classmethod
    def names(cls) -> list[str]:
        return [*super().names(), *_pair_model().names()]

    @classmethod
    def named(cls, name: str) -> type[Any]:
        """A model of operators is a model of systems too."""
        return _pair_model().for_systems(name) or super().named(name)

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        """The default is linear attention, of the depth that `layers` gives."""
        plain = given.get("layers", 1) == 1 and not given.get("normalize")
        return "one_layer" if plain else "deep"

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        """The `train` settings that suit this model, beside those that the user has given."""
        return {}

    def _fault(self, tasks: Systems) -> str | None:
        """Why it cannot learn these tasks, if it cannot."""
        return None

    @abstractmethod
    def resources(self, size: int, train: SystemTraining) -> Resources:
        """What its fit takes, besides the tasks as they are drawn."""

    @abstractmethod
    def solver(self, weights: Arrays, whitening: Whitening, seed: int) -> Solver:
        """The model with the `weights` or the `start` of its fit."""


def _pair_model() -> Any:
    """It is imported by name, which keeps the code of operators out of other models' keys."""
    return import_module("iclops.systems.pair_model")


AnySystemArchitecture = Annotated[
    SerializeAsAny[SystemArchitecture], BeforeValidator(SystemArchitecture.resolve)
]
