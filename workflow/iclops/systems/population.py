"""The best one-layer model for a task distribution: the yardstick of the rate in N."""

import numpy as np

from iclops.systems.covariance import Frame
from iclops.systems.fitting import curvature, solve_scaled
from iclops.systems.one_layer import OneLayer
from iclops.systems.quasi_newton import minimise


def population_minimiser(operators: np.ndarray, frame: Frame, length: int) -> OneLayer:
    """The P and Q of least exact risk over these tasks, on prompts of this length."""
    tasks, dim = frame.whitened(operators), frame.dim
    total = np.sum(tasks**2)
    # Side by side and one under another, sums over tasks are single matrix products.
    wide, tall = np.concatenate(tasks, axis=1), tasks.reshape(-1, dim)
    spread = wide @ wide.T + len(tasks) * frame.noise**2 * frame.weight @ frame.weight.T
    inflation = 1 + 1 / length

    def solve(q: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        keyed = (wide.reshape(-1, dim) @ q).reshape(dim, -1)
        gram = inflation * keyed @ keyed.T + np.sum(q**2) / length * spread
        cross = keyed @ wide.T
        p = solve_scaled(gram, cross, 1e-14).T
        values = (p @ wide).reshape(-1, dim)
        slope = values.T @ (inflation * values @ q - wide.reshape(-1, dim))
        slope += np.vdot(p @ spread, p) / length * q
        return 1 - np.vdot(p, cross.T) / total, 2 * slope / total, p

    mean, second = tasks.mean(axis=0), tall.T @ tall / len(tasks)
    variation = second - mean.T @ mean + (second + np.trace(second) * np.eye(dim)) / length
    found = minimise(lambda q: solve(q)[:2], np.eye(dim), curvature(variation, mean), 2000)
    return OneLayer.from_whitened(solve(found.point)[2], found.point, frame)
