"""An operator model's file, as scoring and `iclops.load` both read it."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import StoredModel
from iclops.core.weights import section
from iclops.operators.batch import Batch, Predict
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.operators.resampling import on_grid
from iclops.operators.rollouts import Rolling
from iclops.operators.tasks import Map
from iclops.operators.views import averaged

if TYPE_CHECKING:
    from iclops.operators.forecasting.forecaster import Forecaster
    from iclops.operators.predicting import NetworkPredictor


class StoredOperator(StoredModel):
    @cached_property
    def layout(self) -> Layout:
        """The one that the network was built for."""
        return Layout.stored(self.description["layout"])

    @cached_property
    def parts(self) -> list[Layout]:
        """Those of the tasks that it was trained on."""
        return [*map(Layout.stored, self.description.get("parts", ()))] or [self.layout]

    @property
    def takes_mask(self) -> bool:
        """Scattered points are masked before they reach the network."""
        return any(each.masked for each in (self.layout, *self.parts))

    @cached_property
    def settings(self) -> OperatorModel:
        return OperatorModel.stored(self.description["model"])

    def on(self, device: str) -> Self:
        if device == "cpu" or "forecaster" in self.description:
            return super().on(device)
        import torch

        try:
            torch.empty(0, device=device)
        except (RuntimeError, AssertionError) as error:
            raise IclopsError(f"torch cannot use the device '{device}': {error}") from error
        return replace(self, device=device)

    def network(self, stage: str = "weights") -> "NetworkPredictor":
        """The trained network, or with `start` the same before training."""
        from iclops.operators.predicting import NetworkPredictor, network_of
        from iclops.training.networks import load_state

        weights, sees_pairs = section(stage, self._arrays), self.description["sees_pairs"]
        network = load_state(network_of(self.settings, self.layout, sees_pairs), weights)
        return NetworkPredictor(network.to(self.device), self.layout, self.device)

    def on_own_grid(self, batch: Batch) -> tuple[Batch, Map]:
        """The batch as the network reads it, and what takes an answer back."""
        if self.settings.reads_points and batch.layout.box:
            return batch, lambda answer: answer
        if not self.description["sees_pairs"]:  # its fixed pair has one grid
            return on_grid(batch, self.layout.grid)
        return on_grid(batch, self.settings._grid_for(batch.layout, self.layout, self.parts))

    def applied(self, network: Predict, average_views: bool = True) -> Predict:
        """The network as it answers queries, or makes rollouts, at any points."""
        symmetries = self.description["symmetries"] if average_views else ()
        slides = bool(self.settings.slides)
        # A sliding window has nearly all the gain from its second view.
        predict = Rolling(averaged(network, symmetries, 2 if slides else 4), slides)

        def answer(batch: Batch) -> np.ndarray:
            moved, back = self.on_own_grid(batch._replace(truth=None))
            return back(predict(moved))

        return answer

    def forecaster(self, stage: str = "weights") -> "Forecaster":
        """For a model that fits equations. With `start`, it has learned nothing."""
        about = self.description
        learned = {} if stage == "start" else about["forecaster"]
        weights = section(stage, self._arrays)
        return self.settings.forecaster(learned, weights, self.layout, about["symmetries"])  # type: ignore[attr-defined]
