import math
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from iclops.common.settings import refuse
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel

if TYPE_CHECKING:
    from torch import nn


class Transformer(OperatorModel):
    """Softmax attention over explicit pairs, for any number of them and in any order."""

    width: Annotated[int, Field(ge=8, le=4096)] = 64
    """Numbers in a token."""
    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """Number of layers."""
    heads: Annotated[int, Field(ge=1, le=64)] = 2
    """Attention heads. Each has an even share of the width."""
    patch: Annotated[int, Field(ge=1, le=256)] | None = None
    """Grid points in a token, along each axis. By default it is 5, or as many more as keep a
    function to 32 tokens on a 1-D grid, and 4 or more for at most 8 × 8 tokens on a 2-D one. For
    `icon_suite` it is 10."""

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.width % (2 * self.heads):
            refuse(("width", f"must be a multiple of twice the heads, {2 * self.heads}"))
        return self

    def patch_on(self, grid: tuple[int, ...]) -> int:
        least, most_tokens = (5, 32) if len(grid) == 1 else (4, 8)
        return self.patch or max(least, math.ceil(max(grid, default=1) / most_tokens))

    def build(self, layout: Layout) -> "nn.Module":
        from iclops.operators.models.transformer_network import TransformerNetwork

        patch = self.patch_on(layout.grid)
        return TransformerNetwork(layout, self.width, self.layers, self.heads, patch)
