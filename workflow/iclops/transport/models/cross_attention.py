from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from iclops.common.settings import Count, refuse
from iclops.transport.model import TransportModel

if TYPE_CHECKING:
    from torch import nn


class CrossAttention(TransportModel):
    """The paper's model: self-attention over the prompt, then cross-attention from each query."""

    width: Annotated[int, Field(ge=1, le=8192)] | None = None
    """Hidden width. By default 64 up to dimension 8, and 128 beyond."""
    heads: Count = 4
    """Attention heads."""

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
