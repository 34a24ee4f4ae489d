from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from iclops.systems.model import SystemModel

if TYPE_CHECKING:
    from torch import nn


class Deep(SystemModel):
    """A stack of linear attention layers, each with two learned numbers."""

    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """Number of layers."""
    normalize: bool = False
    """Scale each prompt's covariance to unit norm, which makes the stack stable on any prompt."""

    def build(self, dim: int) -> "nn.Module":
        from iclops.systems.models.deep_network import DeepNetwork

        return DeepNetwork(self.layers, self.normalize)
