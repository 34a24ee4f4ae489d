import logging
from dataclasses import replace
from statistics import harmonic_mean
from typing import TYPE_CHECKING, Any

import numpy as np

from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.family import Systems
from iclops.systems.model import TrainingTasks
from iclops.systems.network_model import SystemModel
from iclops.systems.one_layer.layer import OneLayer

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)

_STARTS = 6


class FullLayer(SystemModel):
    """The linear attention layer of the linear-systems paper's equation 2.

    Unlike `one_layer`, it learns its two 2d × 2d weight matrices with no block fixed at zero.
    """

    sentence = (
        "One linear attention layer on the tokens (x, y), with all entries of its 2d × 2d "
        "matrices P and Q learned. Of their d × d blocks, the usual layer keeps P₂₂ and Q₁₁"
    )

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"optimiser": "adam", "steps": 2000, "rate": 1e-2}

    def _fault(self, tasks: Systems) -> str | None:
        is_square = tasks._output_size == tasks.size
        return None if is_square else "full_layer needs square maps; try linear_attention"

    def build(self, dim: int) -> "nn.Module":
        from iclops.systems.models.full_layer_network import FullLayerNetwork

        return FullLayerNetwork(dim)

    def fit(self, training: TrainingTasks) -> Fit:
        """The loss has local minima, so a fit that stalls starts again from other weights."""
        from iclops.systems.network_training import train_network
        from iclops.training.session import session

        settings, whitening, operators = training.settings, training.whitening, training.operators()
        # For these, no bound says what a stall is.
        if not whitening.is_gaussian or settings.optimiser == "sgd":
            return super().fit(training)
        bound = _stall_bound(operators, whitening, harmonic_mean(settings.prompt_length.mix))
        others = stream(training.seed, "restarts").integers(2**62, size=_STARTS - 1).tolist()
        fits = []
        for number, seed in enumerate([training.seed, *others], start=1):
            run = session(training.job, f"start-{number}")
            fits.append(train_network(self, settings, operators, whitening, seed, run))
            if _last_loss(fits[-1]) <= bound:
                return fits[-1]
            log.info("start %d of %d stalled above the loss %.4g", number, _STARTS, bound)
        return replace(min(fits, key=_last_loss), converged=False, about={"stalled": True})


def _stall_bound(operators: np.ndarray, whitening: Whitening, length: float) -> float:
    """The layer contains the oracle, P₂₂ = Q₁₁ = I, so no minimiser is much worse than that."""
    risk = OneLayer.oracle(whitening).risk(operators[:256], whitening)
    return 1.1 * risk.at(length).mean() / risk.truth.mean() + 1e-4


def _last_loss(fit: Fit) -> float:
    return float(fit.history[-50:].mean())
