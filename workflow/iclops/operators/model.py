"""What a model that reads explicit pairs provides."""

from abc import abstractmethod
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.method import Model
from iclops.core.scores import Fit
from iclops.operators.layout import Layout
from iclops.operators.settings import TrainingTasks

if TYPE_CHECKING:
    from torch import nn


class OperatorModel(Model):
    """The `model` of an operators experiment: it reads a prompt's pairs one by one."""

    package: ClassVar[str] = "iclops.operators.models"
    _is_network: ClassVar[bool] = True
    """Whether it has weights that are trained by gradients."""
    _fits_equations: ClassVar[bool] = False

    architecture: str
    """`transformer`, `equation`, `forecaster`, or your own model as `file.py:Class`."""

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

    def _fault(self, layout: Layout) -> str | None:
        """Why it cannot train on these functions, if it cannot."""
        return None

    def example_bytes(self, layout: Layout) -> float:
        """What a training step holds for each pair or query."""
        return 2e3 * prod(layout.input_shape)

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.operators.training import train_operator
        from iclops.training.session import session

        tasks = training.tasks, training.layout, training.symmetries, training.seed
        return train_operator(
            self, training.settings, *tasks, session(training.job), training.sees_pairs
        )


AnyOperatorModel = Annotated[SerializeAsAny[OperatorModel], BeforeValidator(OperatorModel.resolve)]
