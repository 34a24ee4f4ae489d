"""Fit the one-layer model: to convergence by L-BFGS, or by a fixed number of Adam steps."""

import logging
from dataclasses import asdict

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.scores import Fit
from iclops.common.streams import stream
from iclops.systems.covariance import Frame
from iclops.systems.curvature import sample_size
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer import OneLayer
from iclops.systems.quasi_newton import Minimum, minimise
from iclops.systems.training_set import TrainingSet

log = logging.getLogger(__name__)


def fit_one_layer(operators: np.ndarray, frame: Frame, settings: SystemTraining, seed: int) -> Fit:
    data = TrainingSet.draw(operators, frame, settings.prompt_length.mix, seed)
    return fit_training_set(data, frame, settings, seed)


def fit_training_set(data: TrainingSet, frame: Frame, settings: SystemTraining, seed: int) -> Fit:
    p, q = _start(settings, frame.dim, seed)
    start = OneLayer.from_whitened(p, q, frame)
    first = data.slopes(q, p).loss
    if settings.optimiser == "adam":
        found = _adam(data, frame, p, q, settings)
    else:
        sample = np.linalg.inv(data.balance) @ data.moments[: sample_size(frame.dim)]
        found = minimise(data.slopes, q, sample, data.length, len(data.labels), settings.steps)
    if not found.history[-1] <= 100 * max(1.0, first):
        raise IclopsError(
            f"training diverged: the loss went from {first:.3g} to {found.history[-1]:.3g}; "
            "lower the learning rate"
        )
    log.info("%d steps, loss %.4g", len(found.history), found.history[-1])
    weights = OneLayer.from_whitened(found.p, found.q, frame)
    return Fit(asdict(start), asdict(weights), np.array([first, *found.history]), found.converged)


def _start(settings: SystemTraining, dim: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if settings.start == "diagonal":
        entries = settings.start_scale * stream(seed, "start").uniform(1, 2, dim)
        return np.diag(entries), np.diag(1 / entries)
    size = 0.1 if settings.start == "small" else 1.0
    return size * np.eye(dim), size * np.eye(dim)


def _adam(
    data: TrainingSet, frame: Frame, p: np.ndarray, q: np.ndarray, settings: SystemTraining
) -> Minimum:
    """Full-batch Adam at a constant rate. It steps in the entries of the plain P, as papers do."""
    weight, unweight = frame.weight, np.linalg.inv(frame.weight)
    weights = np.stack([unweight @ p @ weight, q])
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    history: list[float] = []
    for step in range(1, settings.steps + 2):
        p = weight @ weights[0] @ unweight
        with np.errstate(all="ignore"):
            loss, _, by_p, by_q = data.slopes(weights[1], p)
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
