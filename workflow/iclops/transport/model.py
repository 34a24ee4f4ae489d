"""What a transport model provides."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.method import Model
from iclops.core.own_code import is_own
from iclops.core.resources import Resources, network
from iclops.core.scores import Fit
from iclops.transport.settings import TransportTraining
from iclops.transport.training_tasks import TrainingTasks

if TYPE_CHECKING:
    from torch import nn


class TransportModel(Model):
    """The `model` of a transport experiment."""

    package: ClassVar[str] = "iclops.transport.models"

    standardised: ClassVar[bool] = True
    """Whether the network sees points centred and scaled by the training tasks."""
    is_equivariant: ClassVar[bool] = False
    """Whether shifting and scaling the target does just that to the answer."""
    reads_source: ClassVar[bool] = False
    """Whether it learns the source from the prompt too, and is not trained for one source."""
    stacks: ClassVar[bool] = False
    """Whether its network works in a stack; see `training/stacks.py`."""

    architecture: str
    """One of the built-in models below, or your own as `file.py:Class`."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        return "cross_attention"

    @abstractmethod
    def build(self, dim: int) -> "nn.Module":
        """A network (source, target, query) → moved query, each (tasks, points, dim)."""

    def training_defaults(self, dim: int | None) -> dict[str, Any]:
        """The `train` settings that suit this model. `dim` is None for a data set."""
        if dim is None:
            return {"prompt_length": {"mix": [16, 32, 64]}, "batch": 8, "steps": 3000}
        # Each further dimension is more to read from the prompt.
        return {"steps": 1500 if dim <= 2 else min(6000, 500 * dim + 500)}

    def hidden_width(self, dim: int) -> int:
        """The floats that one token occupies in a layer, for the estimate of memory."""
        return 64

    def resources(self, dim: int, train: TransportTraining) -> Resources:
        """What a training takes, besides its tasks. Only wide layers gain from more threads."""
        width, tokens = self.hidden_width(dim), 2 * train.prompt_length.longest + train.queries
        step = 200 * width**2 + 120 * train.batch * tokens * width
        return network(step, train.step_count(train.tasks), large=width >= 512)

    def trains_in_stacks(self, dim: int, train: TransportTraining) -> bool:
        """A user's subclass may have another network. Wide layers gain nothing from company."""
        is_plain = train.optimiser == "adam" and not (train.validation or train.snapshots)
        is_small = self.hidden_width(dim) <= 64 and len(train.prompt_length.mix) == 1
        return self.stacks and not is_own(self.architecture) and is_plain and is_small

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.transport.training import fit_to_one_source

        return fit_to_one_source(self, [training])[0]


AnyTransportModel = Annotated[
    SerializeAsAny[TransportModel], BeforeValidator(TransportModel.resolve)
]
