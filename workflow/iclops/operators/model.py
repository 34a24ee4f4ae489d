"""What a model that reads explicit pairs provides."""

from abc import abstractmethod
from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.method import Model
from iclops.core.scores import Fit
from iclops.operators.layout import Grid, Layout, common_layout
from iclops.operators.settings import TrainingTasks

if TYPE_CHECKING:
    from torch import nn


class OperatorModel(Model):
    """The `model` of an operators experiment: it reads a prompt's pairs one by one."""

    package: ClassVar[str] = "iclops.operators.models"
    _is_network: ClassVar[bool] = True
    """Whether it has weights that are trained by gradients."""
    _fits_equations: ClassVar[bool] = False
    _needs_frames: ClassVar[bool] = False
    _training_defaults: ClassVar[dict[str, Any]] = {}
    """Those of the defaults under `train` that differ for this model."""
    reads_points: ClassVar[bool] = False
    """Whether its network takes scattered points as they are, and not interpolated onto a grid."""

    architecture: str
    """`transformer`, `fno`, `equation`, `forecaster`, or your own model as `file.py:Class`."""
    slides: bool | None = None
    """For trajectories: whether [the window slides](operators.md#models), so that each step
    of a rollout replaces the prompt's oldest pair. By default it does for `fno`, and for
    `transformer` on a mix or on a grid of two or three axes."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        return "transformer"

    @abstractmethod
    def build(self, layout: Layout) -> "nn.Module":
        """A network (inputs, outputs, query) → prediction, each of shape (tasks, pairs, points…).

        `layout.input_shape` and `layout.output_shape` are those of one function. A method
        `calibrate(inputs, outputs)` of the network, if any, sees some training prompts first. On
        a grid, each call has one query. Both get the `conditions`, the `mask` and the `coordinates`
        of a `Batch`, if there are any and they have parameters of those names.
        """

    def _fault(self, layout: Layout) -> str | None:
        """Why it cannot train on these functions, if it cannot."""
        if self.slides and not layout.evolves:
            return f"{self.architecture} slides a window along trajectories, and these are pairs"
        return None

    def _layout_for(self, parts: Sequence[Layout]) -> Layout:
        """The one that the network is built for, to train on these."""
        return common_layout([part if self.reads_points else part.gridded() for part in parts])

    def _grid_for(self, given: Layout, built: Layout, trained: Sequence[Layout]) -> Grid:
        """The grid on which a network reads such functions. It was `built` for one layout."""
        return built.grid

    def example_bytes(self, layout: Layout) -> float:
        """What a training step holds for each pair or query."""
        return 2e3 * prod(layout.input_shape)

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.operators.training import train_operator
        from iclops.training.session import session

        return train_operator(self, training, session(training.job))


AnyOperatorModel = Annotated[SerializeAsAny[OperatorModel], BeforeValidator(OperatorModel.resolve)]
