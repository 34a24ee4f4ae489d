"""Full-batch steps of Adam or SGD on the one-layer loss, whose gradient is known in closed form."""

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
    plain, q = unweight @ p @ weight, q.copy()
    # These share their memory with the arrays.
    parameters = [torch.nn.Parameter(torch.from_numpy(each)) for each in (plain, q)]
    method = torch.optim.SGD if settings.optimiser == "sgd" else torch.optim.Adam
    optimiser = method(parameters, settings.rate, fused=True)
    history: list[float] = []
    snapshots = {}
    for step in range(settings.steps + 1):
        p = weight @ plain @ unweight
        with np.errstate(all="ignore"):
            loss, _, grad_q, grad_p = data.loss_gradient(q, p)
        history.append(loss)
        if step == settings.steps or not np.isfinite(loss):
            break
        if step in settings.snapshots:
            snapshots[step] = p, q.copy()
        parameters[0].grad = torch.from_numpy(weight.T @ grad_p @ unweight.T)
        parameters[1].grad = torch.from_numpy(grad_q)
        optimiser.step()
        if (step + 1) % 100 == 0:
            log.info("step %d of %d, loss %.4g", step + 1, settings.steps, loss)
    converged = len(history) > 20 and np.ptp(history[-20:]) <= 1e-6 * history[-1]
    return Minimum(p, q, history[1:] or history, bool(converged), snapshots)
