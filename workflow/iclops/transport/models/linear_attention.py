from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.core.resources import Resources
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining

if TYPE_CHECKING:
    from torch import nn


class LinearAttention(TransportModel):
    """The model of the transport paper's section 2.3, for Gaussian targets with mean 0.

    It maps x to Q · mean(φφᵀ) · Qᵀ x. The matrix Q is learned, and φ is a small network that is
    applied to each target sample of the prompt.
    """

    sentence = (
        "T(x) = Q · mean(φ(y) φ(y)ᵀ) · Qᵀ x, where the mean is over the prompt's target samples "
        "y, and the matrix Q and a ReLU network φ of width {width} are learned"
    )

    standardised: ClassVar[bool] = False
    stacks: ClassVar[bool] = True

    width: Annotated[int, Field(ge=1, le=8192)] = 32
    """The width of the hidden layer of the network φ."""

    def training_defaults(self, dim: int | None) -> dict[str, Any]:
        return {
            "prompt_length": 1000,
            "tasks": 1000,
            "steps": 1000,
            "batch": 8,
            "rate": 2e-2,
            "loss": "quadratic",
            "penalty": 1000,
        }

    def hidden_width(self, dim: int) -> int:
        return self.width

    def resources(self, dim: int, train: TransportTraining) -> Resources:
        points = train.batch * train.prompt_length.longest
        seconds = train.step_count(train.tasks) * (3e-4 + 1e-9 * points * self.width * dim)
        return super().resources(dim, train)._replace(gpu="cannot", seconds=seconds)

    def build(self, dim: int) -> "nn.Module":
        from iclops.transport.models.linear_attention_network import LinearAttentionNetwork

        return LinearAttentionNetwork(dim, self.width)
