import math
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from iclops.core.settings import refuse
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel

if TYPE_CHECKING:
    from torch import nn


class Transformer(OperatorModel):
    """A transformer with softmax attention, which reads a prompt's pairs one by one.

    It accepts any number of pairs, in any order. Each function is cut into patches, and each patch
    becomes a token.
    """

    sentence = (
        "A softmax transformer of {layers} layers, width {width} and {heads} heads. A token holds"
        " a patch of {patch} points a side. It attends within its own pair or query, and then to "
        "all the pairs"
    )

    width: Annotated[int, Field(ge=8, le=4096)] = 64
    """The length of the vector that represents a token."""
    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of attention layers."""
    heads: Annotated[int, Field(ge=1, le=64)] = 2
    """The number of attention heads. `width` must be a multiple of twice this number."""
    patch: Annotated[int, Field(ge=1, le=2**15)] | None = None
    """The number of grid points in a patch, along each axis. The default is 5 in 1-D and 4 in 2-D,
    and is raised if a function would have more than 32 or 8 × 8 patches. For `icon_suite` it is
    10."""

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.width % (2 * self.heads):
            refuse(("width", f"must be a multiple of twice the heads, {2 * self.heads}"))
        return self

    def patch_on(self, grid: tuple[int, ...]) -> int:
        least, most_tokens = (5, 32) if len(grid) == 1 else (4, 8)
        return self.patch or max(least, math.ceil(max(grid, default=1) / most_tokens))

    def example_bytes(self, layout: Layout) -> float:
        """Measured on a CPU. On a fine grid, the values' differences outweigh the tokens."""
        tokens = math.prod(-(-size // self.patch_on(layout.grid)) for size in layout.grid)
        values = math.prod(layout.input_shape) + math.prod(layout.output_shape)
        return 160 * self.layers * tokens * self.width + (50 if layout.evolves else 90) * values

    def build(self, layout: Layout) -> "nn.Module":
        from iclops.operators.models.transformer_network import TransformerNetwork

        patch = self.patch_on(layout.grid)
        return TransformerNetwork(layout, self.width, self.layers, self.heads, patch)
