"""What a model for linear systems provides, and the settings of its training."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny

from iclops.core.components import Component
from iclops.core.own_code import is_own, own_object
from iclops.core.settings import Count, Mix, Positive, Settings, TaskCount
from iclops.operators.model import OperatorModel
from iclops.training.settings import ValidationShare

if TYPE_CHECKING:
    from torch import nn


class SystemArchitecture(Component):
    """The `model` of a systems experiment."""

    package: ClassVar[str] = "iclops.systems.models"
    tag: ClassVar[str] = "architecture"

    architecture: str
    """One of the built-in models below, or your own as `file.py:Class`."""

    @classmethod
    def names(cls) -> list[str]:
        return [*super().names(), *OperatorModel.names()]

    @classmethod
    def named(cls, name: str) -> type[Any]:
        """A model of operators is a model of systems too."""
        own = own_object(name) if is_own(name) else None
        if name in OperatorModel.names() or (
            isinstance(own, type) and issubclass(own, OperatorModel)
        ):
            return OperatorModel.named(name)
        return super().named(name)

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        plain = given.get("layers", 1) == 1 and not given.get("normalize")
        return "one_layer" if plain else "deep"

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        """The `train` settings that suit this model, beside those that the user has given."""
        return {}


class SystemModel(SystemArchitecture):
    """A torch network, trained on the logarithm of its mean squared error."""

    @abstractmethod
    def build(self, dim: int) -> "nn.Module":
        """A network (moments, query) → prediction, the last two of shape (tasks, queries, dim).

        `moments` has `xx`, `yx` and `yy`, each (tasks, dim, dim), and the prompt's `length`.
        Coordinates are those in which the training covariates are standard and the norm Euclidean.
        """

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"optimiser": "adam", "steps": 600, "rate": 3e-2}


AnySystemArchitecture = Annotated[
    SerializeAsAny[SystemArchitecture | OperatorModel], BeforeValidator(SystemArchitecture.resolve)
]


class SystemTraining(Settings):
    """The `train` of a systems experiment."""

    tasks: TaskCount = 5000
    """The number N of training tasks."""
    prompt_length: Mix = Mix(mix=(2000,))
    """The number n of pairs in a training prompt, or `{mix: [...]}` to train on several lengths. A
    learned prior chooses its settings on prompts of these lengths, by default 1, 4 and 16."""
    optimiser: Literal["lbfgs", "adam", "muon"] = "lbfgs"
    """For `one_layer`: `lbfgs`, which runs until it converges, or `adam`, which uses all tasks in
    each step. For networks: `adam` or [`muon`](training.md#optimisers)."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 2000
    """The number of training steps. L-BFGS stops earlier if it converges."""
    rate: Positive = 1e-3
    """The learning rate of Adam or Muon. For a network, it is the peak of the schedule."""
    batch: Count = 64
    """The number of tasks in each training step of a network. `one_layer` always uses all tasks."""
    validation: ValidationShare = 0
    """The share of the training tasks that is set aside to [choose the best
    weights](training.md#validation). It does not apply to `one_layer`. For a learned prior the
    default is 0.2."""
    start: Literal["small", "identity", "diagonal"] = "small"
    """The initial (P, Q) of `one_layer`, in coordinates in which x has unit covariance. `small` is
    (I/10, I/10), `identity` is (I, I), and `diagonal` is (K, K⁻¹) for a random diagonal K."""
    start_scale: Positive = 1
    """For `start: diagonal`: the diagonal entries of the initial P are uniform between this number
    and twice this number."""
