from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator

from iclops.core.weights import Arrays
from iclops.operators.batch import Batch
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.models.equation import Equation
from iclops.operators.models.transformer import Transformer
from iclops.operators.resampling import on_grid
from iclops.operators.views import averaged

if TYPE_CHECKING:
    from torch import nn

    from iclops.operators.forecasting.forecaster import Forecaster
    from iclops.operators.forecasting.parts import Network


def _as_transformer(given: Any) -> Any:
    return {"architecture": "transformer"} | given if isinstance(given, dict) else given


class Combined(Equation):
    """The equation fit, a linear fit of each mode, and a transformer for what no equation explains.

    For each prompt it [takes the part](forecasting.md#method) that best forecasts the
    last frame from those before. It trains on periodic trajectories of one channel in 1-D.
    """

    sentence = (
        "Each prompt is continued by a fitted equation, by a linear fit of each mode or by a "
        "transformer, whichever best forecasts the prompt's last frame"
    )
    _is_network: ClassVar[bool] = True

    network: Annotated[Transformer, BeforeValidator(_as_transformer)] = Transformer(
        architecture="transformer"
    )
    """The settings of the transformer."""

    def _fault(self, layout: Layout) -> str | None:
        if layout.evolves and not (layout.periodic and len(layout.input_shape) == 1):
            return "forecaster trains on periodic trajectories of one channel in 1-D; use equation"
        if self.network.slides:
            return "a forecaster's window does not slide"
        return super()._fault(layout)

    def example_bytes(self, layout: Layout) -> float:
        return self.network.example_bytes(layout)

    def build(self, layout: Layout) -> "nn.Module":
        return self.network.build(layout)

    def forecaster(
        self, about: dict, weights: Arrays, layout: Layout, symmetries: tuple[Symmetry, ...]
    ) -> "Forecaster":
        @cache
        def network() -> "Network":
            from iclops.operators.predicting import NetworkPredictor

            own = averaged(NetworkPredictor.restore(self, layout, weights), symmetries)

            def predict(*arrays: np.ndarray) -> np.ndarray:
                inputs, outputs, query = (each.squeeze(2) for each in arrays)
                given = Batch(layout._replace(grid=query.shape[2:]), inputs, outputs, query)
                batch, back = on_grid(given, layout.grid)
                return back(own(batch))[:, :, None]

            return predict

        plain = super().forecaster(about, weights, layout, symmetries)
        return replace(plain, network=network)
