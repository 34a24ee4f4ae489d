"""Full-batch Adam steps on the one-layer loss, whose gradient is known in closed form."""

import logging

import numpy as np
import torch

from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.gradient import Minimum
from iclops.systems.one_layer.loss import TrainingSet

log = logging.getLogger(__name__)


def descend(
    data: TrainingSet, whitening: Whitening, p: np.ndarray, q: np.ndarray, settings: SystemTraining
) -> Minimum:
    """Take steps at a constant rate, in the entries of the plain P, as the paper does."""
    weight, unweight = whitening.weight, np.linalg.inv(whitening.weight)
    weights = np.stack([unweight @ p @ weight, q])
    parameter = torch.nn.Parameter(torch.from_numpy(weights))  # the two share their memory
    adam = torch.optim.Adam([parameter], settings.rate, fused=True)
    history: list[float] = []
    for step in range(1, settings.steps + 2):
        p = weight @ weights[0] @ unweight
        with np.errstate(all="ignore"):
            loss, _, grad_q, grad_p = data.loss_gradient(weights[1], p)
        history.append(loss)
        if step > settings.steps or not np.isfinite(loss):
            break
        parameter.grad = torch.from_numpy(np.stack([weight.T @ grad_p @ unweight.T, grad_q]))
        adam.step()
        if step % 100 == 0:
            log.info("step %d of %d, loss %.4g", step, settings.steps, loss)
    converged = len(history) > 20 and np.ptp(history[-20:]) <= 1e-6 * history[-1]
    return Minimum(p, weights[1], history[1:] or history, bool(converged))
