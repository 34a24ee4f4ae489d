from typing import TYPE_CHECKING, Annotated, ClassVar, Self

from pydantic import Field, model_validator

from iclops.core.settings import Count, refuse
from iclops.transport.model import TransportModel

if TYPE_CHECKING:
    from torch import nn


class CrossAttention(TransportModel):
    """The model of the transport paper.

    It applies self-attention to the prompt, and then lets each query attend to the result.
    """

    sentence = (
        "Self-attention over the prompt, then cross-attention from each query x, which gives "
        "T(x). It has {heads} heads, and its width is {width}"
    )

    stacks: ClassVar[bool] = True

    width: Annotated[int, Field(ge=1, le=8192)] | None = None
    """The width of the hidden layers. The default is 64 for samples of up to 8 dimensions, and
    otherwise 128."""
    heads: Count = 4
    """The number of attention heads."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if (self.width or 64) % self.heads:
            refuse(("heads", f"must divide the width ({self.width or 64})"))
        return self

    def hidden_width(self, dim: int) -> int:
        return self.width or (64 if dim <= 8 else 128)

    def build(self, dim: int) -> "nn.Module":
        from iclops.transport.models.cross_attention_network import CrossAttentionNetwork

        return CrossAttentionNetwork(dim, self.hidden_width(dim), self.heads)
