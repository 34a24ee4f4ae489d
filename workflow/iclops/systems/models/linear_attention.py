from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.core.settings import Positive
from iclops.systems.network_model import SystemModel

if TYPE_CHECKING:
    from torch import nn


class LinearAttention(SystemModel):
    """A stack of linear attention layers whose weights are all free. It contains no solver.

    A token is z = (x, y), and the query's is (x, 0). Each head adds P · mean(z zᵀ) · Q z to every
    token, where the mean is over the pairs. The answer is the y of the query's last token.
    """

    sentence = (
        "{layers} linear attention layers of {heads} heads on the tokens (x, y), with all entries "
        "of each head's P and Q learned, from a random start of the size {init_scale}"
    )
    _has_attention: ClassVar[bool] = True

    layers: Annotated[int, Field(ge=1, le=16)] = 3
    """The number of layers."""
    heads: Annotated[int, Field(ge=1, le=16)] = 1
    """The number of heads in each layer."""
    init_scale: Positive = 0.01
    """The standard deviation of the weights before training."""

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"optimiser": "adam", "steps": 2000, "rate": 2e-2}

    def build(self, dim: int, outputs: int | None = None) -> "nn.Module":
        from iclops.systems.models.linear_attention_network import LinearAttentionNetwork

        shape = self.layers, self.heads, dim + (outputs or dim)
        return LinearAttentionNetwork(*shape, self.init_scale)
