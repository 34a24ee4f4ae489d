"""What the one-layer losses and their optimisers exchange, and the solve for the best P."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class LossGradient(NamedTuple):
    """The loss at one P and Q, with its gradient in each."""

    loss: float
    p: np.ndarray
    grad_q: np.ndarray
    grad_p: np.ndarray | float = 0.0
    """This gradient is zero at the best P."""


class Minimum(NamedTuple):
    p: np.ndarray
    q: np.ndarray
    history: list[float]
    converged: bool
    snapshots: Mapping[int, tuple[np.ndarray, np.ndarray]] = {}
    """P and Q after some earlier steps."""


def solve_scaled(gram: np.ndarray, right: np.ndarray, rounding: float) -> np.ndarray:
    """Solve normal equations that may be badly scaled, or singular when tasks are few."""
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))[:, None]
    scaled = gram / scale / scale.T + rounding * np.eye(len(gram))
    return np.linalg.solve(scaled, right / scale) / scale
