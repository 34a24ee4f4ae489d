from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from iclops.systems.network_model import SystemModel

if TYPE_CHECKING:
    from torch import nn


class Deep(SystemModel):
    """A stack of linear attention layers. Each layer learns two step sizes."""

    sentence = (
        "{layers} linear attention layers. Each takes a gradient step on the labels and a "
        "Newton-Schulz step on the covariates, and learns their two sizes. The prompt's "
        "covariance is scaled to norm 1: {normalize}. Untrained, it is those steps alone"
    )
    _solver_label = "Newton-Schulz steps alone"

    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of attention layers."""
    normalize: bool = False
    """Whether each prompt's covariance is scaled to unit norm. This keeps the model stable on any
    prompt."""

    def build(self, dim: int) -> "nn.Module":
        from iclops.systems.models.deep_network import DeepNetwork

        return DeepNetwork(self.layers, self.normalize)
