import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from iclops.core.settings import refuse
from iclops.operators.layout import Grid, Layout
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
        "all the pairs. It corrects an affine guess by least squares: {affine_guess}"
    )

    width: Annotated[int, Field(ge=8, le=4096)] = 64
    """The length of the vector that represents a token."""
    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of attention layers."""
    heads: Annotated[int, Field(ge=1, le=64)] = 2
    """The number of attention heads. `width` must be a multiple of twice this number."""
    patch: Annotated[int, Field(ge=1, le=2**15)] | None = None
    """The number of grid points in a patch, along each axis. The default is 5 in 1-D and
    otherwise 4, and is raised if a function would have more than 32, 8 × 8 or 4 × 4 × 4 patches.
    For `icon_suite` it is 10."""
    affine_guess: bool | None = None
    """Whether the model corrects [a least-squares guess](operators.md#models). By default it
    does for pairs of functions, which alone can have one. `false` gives a plain transformer."""

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.width % (2 * self.heads):
            refuse(("width", f"must be a multiple of twice the heads, {2 * self.heads}"))
        return self

    def patch_on(self, grid: tuple[int, ...]) -> int:
        least, most_tokens = {1: (5, 32), 3: (4, 4)}.get(len(grid), (4, 8))
        return self.patch or max(least, math.ceil(max(grid, default=1) / most_tokens))

    def guesses_on(self, layout: Layout) -> bool:
        return bool(layout.grid) and not layout.evolves and self.affine_guess is not False

    def _fault(self, layout: Layout) -> str | None:
        if self.affine_guess and layout.evolves:
            return "affine_guess needs pairs of functions, and these are trajectories"
        return super()._fault(layout)

    def _grid_for(self, given: Layout, built: Layout, trained: Sequence[Layout]) -> Grid:
        """With a sliding window, that of the training tasks that are most like these."""
        if not self.slides:
            return built.grid

        def unlikeness(part: Layout) -> tuple[object, ...]:
            ratio = abs(math.log(math.prod(part.grid) / math.prod(given.grid)))
            return part.input_channels != given.input_channels, ratio, part.grid != given.grid

        return min(trained, key=unlikeness).gridded().grid

    def example_bytes(self, layout: Layout) -> float:
        """Measured on a CPU. On a fine grid, the values' differences outweigh the tokens."""
        tokens = math.prod(-(-size // self.patch_on(layout.grid)) for size in layout.grid)
        values = math.prod(layout.input_shape) + math.prod(layout.output_shape)
        if self.slides:
            each = 100 * self.width + 16 * self.heads * tokens
            return self.layers * tokens * each + 100 * values
        return 160 * self.layers * tokens * self.width + (50 if layout.evolves else 90) * values

    def build(self, layout: Layout) -> "nn.Module":
        from iclops.operators.models.sliding_network import SlidingTransformer
        from iclops.operators.models.transformer_network import TransformerNetwork

        sizes = self.width, self.layers, self.heads, self.patch_on(layout.grid)
        if self.slides:
            return SlidingTransformer(layout, *sizes)
        return TransformerNetwork(layout, *sizes, self.guesses_on(layout))
