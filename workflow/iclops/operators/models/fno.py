import math
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.core.extras import lacking
from iclops.operators.layout import Grid, Layout
from iclops.operators.model import OperatorModel

if TYPE_CHECKING:
    from torch import nn


class Fno(OperatorModel):
    """neuraloperator's Fourier neural operator, with the latest frames as its input.

    It needs the extra `rivals`, and trajectories.
    """

    sentence = (
        "neuraloperator's FNO of {layers} layers, {width} channels and {modes} modes along each "
        "axis. Its input is the latest frame and the {history} changes before it"
    )
    _needs_frames: ClassVar[bool] = True
    _training_defaults: ClassVar[dict[str, Any]] = {"optimiser": "adam", "rate": 1e-2}

    slides: bool | None = True
    width: Annotated[int, Field(ge=1, le=1024)] = 16
    """The number of hidden channels."""
    layers: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of Fourier layers."""
    modes: Annotated[int, Field(ge=2, le=1024)] = 16
    """The number of Fourier modes along each axis, as neuraloperator's `n_modes` counts them."""
    history: Annotated[int, Field(ge=1, le=64)] = 2
    """The number of the prompt's last pairs that it reads."""

    def _fault(self, layout: Layout) -> str | None:
        if not find_spec("neuralop"):
            return f"fno: {lacking('neuraloperator', 'rivals')}"
        return super()._fault(layout) if self.slides else "the window of fno always slides"

    def _grid_for(self, given: Layout, built: Layout, trained: Sequence[Layout]) -> Grid:
        """Any grid, but neuraloperator 2.0 misplaces the modes of an odd axis before the last."""
        *others, last = given.gridded().grid
        return (*(size + size % 2 for size in others), last)

    def _layout_for(self, parts: Sequence[Layout]) -> Layout:
        layout = super()._layout_for(parts)
        return layout._replace(grid=self._grid_for(layout, layout, parts))

    def example_bytes(self, layout: Layout) -> float:
        """All of a prompt's pairs pass through the layers as one."""
        weights = self.width * self.modes ** len(layout.grid)
        return self.layers * self.width * (12 * math.prod(layout.grid) + weights)

    def build(self, layout: Layout) -> "nn.Module":
        from iclops.operators.models.fno_network import FnoNetwork

        return FnoNetwork(layout, self.width, self.layers, self.modes, self.history)
