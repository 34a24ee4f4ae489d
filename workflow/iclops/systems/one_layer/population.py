"""The best one-layer model for a task distribution: excess risk is measured against it."""

import numpy as np

from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.one_layer.curvature import sample_size
from iclops.systems.one_layer.gradient import LossGradient, solve_scaled
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.one_layer.lbfgs import minimise
from iclops.systems.prompts import Prompts


def population_minimiser(operators: np.ndarray, whitening: Whitening, length: int) -> OneLayer:
    """The P and Q of least exact risk over these tasks, on prompts of this length."""
    tasks, dim = whitening.whitened(operators), whitening.dim
    total = np.sum(tasks**2)
    # With the tasks side by side, sums over them are single matrix products.
    wide = np.concatenate(tasks, axis=1)
    spread = wide @ wide.T + len(tasks) * whitening.noise**2 * whitening.weight @ whitening.weight.T
    inflation = 1 + 1 / length

    def loss_gradient(q: np.ndarray) -> LossGradient:
        keyed = (wide.reshape(-1, dim) @ q).reshape(len(wide), -1)
        gram = inflation * keyed @ keyed.T + np.sum(q**2) / length * spread
        cross = keyed @ wide.T
        p = solve_scaled(gram, cross, 1e-14).T
        values = (p @ wide).reshape(-1, dim)
        grad_q = values.T @ (inflation * values @ q - wide.reshape(-1, dim))
        grad_q += np.vdot(p @ spread, p) / length * q
        return LossGradient(1 - np.vdot(p, cross.T) / total, p, 2 * grad_q / total)

    few = operators[: sample_size(dim)]
    prompts, _ = Prompts.draw(stream(0, "curvature"), few, whitening, length)
    moments = whitening.weight @ prompts.outputs.mT @ prompts.inputs @ whitening.whitener.T
    found = minimise(loss_gradient, np.eye(dim), moments, length, len(tasks), 2000)
    return OneLayer.from_whitened(found.p, found.q, whitening)
