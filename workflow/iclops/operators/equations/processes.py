"""Gaussian processes on a grid."""

import numpy as np


def draw_process(rng: np.random.Generator, covariance: np.ndarray, *count: int) -> np.ndarray:
    """Functions of shape (*count, points). The symmetric root is the same on every machine."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > 1e-12 * variances[-1]
    root = axes[:, kept] * np.sqrt(variances[kept]) @ axes[:, kept].T
    return rng.standard_normal((*count, len(root))) @ root
