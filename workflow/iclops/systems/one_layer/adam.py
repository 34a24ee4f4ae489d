"""Full-batch Adam on the one-layer loss, in NumPy, since importing torch would take longer."""

import logging

import numpy as np

from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.gradient import Minimum
from iclops.systems.one_layer.loss import TrainingSet

log = logging.getLogger(__name__)


def adam(
    data: TrainingSet, whitening: Whitening, p: np.ndarray, q: np.ndarray, settings: SystemTraining
) -> Minimum:
    """Take steps at a constant rate, in the entries of the plain P, as the paper does."""
    weight, unweight = whitening.weight, np.linalg.inv(whitening.weight)
    weights = np.stack([unweight @ p @ weight, q])
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    history: list[float] = []
    for step in range(1, settings.steps + 2):
        p = weight @ weights[0] @ unweight
        with np.errstate(all="ignore"):
            loss, _, by_q, by_p = data.loss_gradient(weights[1], p)
        history.append(loss)
        if step > settings.steps or not np.isfinite(loss):
            break
        gradient = np.stack([weight.T @ by_p @ unweight.T, by_q])
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        weights -= settings.rate * direction
        if step % 100 == 0:
            log.info("step %d of %d, loss %.4g", step, settings.steps, loss)
    settled = len(history) > 20 and np.ptp(history[-20:]) <= 1e-6 * history[-1]
    return Minimum(p, weights[1], history[1:] or history, bool(settled))
