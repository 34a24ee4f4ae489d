"""What a model that reads explicit pairs provides, and the settings of its training."""

from abc import abstractmethod
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, SerializeAsAny

from iclops.core.components import Component
from iclops.core.settings import Count, Mix, Positive, Settings, TaskCount
from iclops.operators.layout import Layout
from iclops.training.settings import OptimiserName, ValidationShare

if TYPE_CHECKING:
    from torch import nn

MOST_PAIRS = 256
_CALIBRATION_VALUES = 2**21


class OperatorModel(Component):
    """The `model` of an operators experiment: a network that reads a prompt's pairs one by one."""

    package: ClassVar[str] = "iclops.operators.models"
    tag: ClassVar[str] = "architecture"

    architecture: str
    """The built-in `transformer`, or your own model as `file.py:Class`."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        return "transformer"

    @abstractmethod
    def build(self, layout: Layout) -> "nn.Module":
        """A network (inputs, outputs, query) → prediction, each of shape (tasks, pairs, points…).

        `layout.input_shape` and `layout.output_shape` are those of one function. A method
        `calibrate(inputs, outputs)` of the network, if any, sees some training prompts first. On
        a grid, each call has one query.
        """


AnyOperatorModel = Annotated[SerializeAsAny[OperatorModel], BeforeValidator(OperatorModel.resolve)]


class OperatorTraining(Settings):
    """The `train` of an operators experiment."""

    tasks: TaskCount = 20000
    """The number N of training tasks. For `family: recorded`, at most this many are used."""
    prompt_length: Mix = Mix(mix=(1, 2, 3, 4, 5, 5, 5))
    """The number n of pairs in a training prompt, or `{mix: [...]}` to train on several lengths. A
    length that is listed more often is drawn more often."""
    queries: Annotated[int, Field(ge=1, le=64)] = 5
    """The number of queries that the model answers for each training prompt."""
    optimiser: OptimiserName = "muon"
    """The optimiser: `adam` or [`muon`](training.md#optimisers)."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 14000
    """The number of training steps."""
    rate: Positive = 4e-3
    """The peak learning rate."""
    batch: Count = 8
    """The number of tasks in a step."""
    validation: ValidationShare = 0
    """The share of the tasks that is set aside to [choose the best
    weights](training.md#validation)."""

    @property
    def pairs(self) -> int:
        """The pairs that are drawn for each task. The spare ones let its prompts differ."""
        return self.prompt_length.longest + self.queries + 2

    def calibration_tasks(self, layout: Layout) -> int:
        """How many prompts a network's `calibrate` sees. Large functions need fewer."""
        values = self.prompt_length.longest * (prod(layout.input_shape) + prod(layout.output_shape))
        return min(128, max(self.batch, _CALIBRATION_VALUES // values))
