"""L-BFGS over a matrix, whitened by a guess at the curvature."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

log = logging.getLogger(__name__)

TOLERANCE = 2e-7
"""A fit has converged when a step gains less than this share of the loss's logarithm.

That is thousands of times less than the d/N of the loss that sampling noise accounts for.
"""


class Minimum(NamedTuple):
    point: np.ndarray
    history: list[float]
    converged: bool


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    curvature: np.ndarray,
    steps: int,
) -> Minimum:
    """Minimise a positive loss that a rescaling of the matrix leaves unchanged."""
    from scipy.optimize import minimize

    spectrum, axes = np.linalg.eigh(curvature)
    spectrum = np.maximum(spectrum / (spectrum[-1] or 1.0), 1e-6)
    # L-BFGS's first step has unit length, which should be a small change of the start.
    basis = 0.01 * np.linalg.norm(start) * axes * np.sqrt(spectrum[0] / spectrum)
    history: list[float] = []

    def point(step: np.ndarray) -> np.ndarray:
        return start + basis @ step.reshape(start.shape)

    def logarithm(step: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = objective(point(step))
        loss += 1e-14
        return np.log(loss), (basis.T @ gradient).ravel() / loss

    def record(intermediate_result: Any) -> None:
        history.append(float(np.exp(intermediate_result.fun)))
        if len(history) % 100 == 0:
            log.info("step %d of at most %d, loss %.6g", len(history), steps, history[-1])

    options = {"maxiter": steps, "maxfun": 5 * steps + 20, "ftol": TOLERANCE, "gtol": 1e-10}
    found = minimize(
        logarithm,
        np.zeros(start.size),
        jac=True,
        method="L-BFGS-B",
        callback=record,
        options=options,
    )
    # Status 2 is a line search that float32 rounding stopped: converged, if the gains had ceased.
    stalled = found.status == 2 and len(history) > 1 and history[-2] < history[-1] * (1 + 1e-5)
    return Minimum(point(found.x), history or [np.exp(found.fun)], found.status == 0 or stalled)
