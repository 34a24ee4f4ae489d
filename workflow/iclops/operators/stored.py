"""An operator model's file, as scoring and `iclops.load` both read it."""

from functools import cached_property
from typing import TYPE_CHECKING

from iclops.core.stored import StoredModel
from iclops.core.weights import section
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.operators.tasks import Predict
from iclops.operators.views import averaged

if TYPE_CHECKING:
    from iclops.operators.forecasting.forecaster import Forecaster


class StoredOperator(StoredModel):
    @cached_property
    def layout(self) -> Layout:
        return Layout.stored(self.description["layout"])

    def network(self, stage: str = "weights", average_views: bool = True) -> Predict:
        """The trained network, or with `start` the same before training."""
        from iclops.operators.predicting import NetworkPredictor

        about, weights = self.description, section(stage, self._arrays)
        model = OperatorModel.stored(about["model"])
        predict = NetworkPredictor.restore(model, self.layout, weights, about["sees_pairs"])
        return averaged(predict, self.layout, about["symmetries"] if average_views else ())

    def forecaster(self, stage: str = "weights") -> "Forecaster":
        """For a model that fits equations. With `start`, it has learned nothing."""
        about = self.description
        learned = about["forecaster"] if stage == "weights" else {}
        model, weights = OperatorModel.stored(about["model"]), section(stage, self._arrays)
        return model.forecaster(learned, weights, self.layout, about["symmetries"])

    @cached_property
    def _trained(self) -> Predict:
        return self.network()
