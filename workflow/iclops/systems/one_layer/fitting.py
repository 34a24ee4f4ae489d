"""Fit the one-layer model: to convergence by L-BFGS, or by a fixed number of steps."""

import logging
from dataclasses import asdict, replace

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.curvature import sample_size
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.one_layer.lbfgs import minimise
from iclops.systems.one_layer.loss import TrainingSet

log = logging.getLogger(__name__)


def fit_one_layer(
    operators: np.ndarray, whitening: Whitening, settings: SystemTraining, seed: int
) -> Fit:
    data = TrainingSet.draw(operators, whitening, settings.prompt_length.mix, seed)
    return fit_training_set(data, whitening, settings, seed)


def fit_training_set(
    data: TrainingSet, whitening: Whitening, settings: SystemTraining, seed: int
) -> Fit:
    p, q = _start(settings, whitening, seed)
    start = OneLayer.from_whitened(p, q, whitening)
    first = data.loss_gradient(q, p).loss
    if settings.optimiser != "lbfgs":
        from iclops.systems.one_layer.descent import descend  # L-BFGS need not wait for torch

        found = descend(data, whitening, p, q, settings)
    else:
        sample = np.linalg.inv(data.balance) @ data.moments[: sample_size(whitening.dim)]
        found = minimise(
            data.loss_gradient, q, sample, data.length, len(data.labels), settings.steps
        )
    if not found.history[-1] <= 100 * max(1.0, first):
        raise IclopsError(
            f"training diverged: the loss went from {first:.3g} to {found.history[-1]:.3g}; "
            "lower the learning rate"
        )
    log.info("%d steps, loss %.4g", len(found.history), found.history[-1])
    weights = OneLayer.from_whitened(found.p, found.q, whitening)
    history, stalled = np.array([first, *found.history]), not found.converged
    about = {"stalled": True} if stalled and settings.optimiser == "lbfgs" else {}
    fit = Fit(asdict(start), asdict(weights), history, found.converged, about=about)
    kept = {s: asdict(OneLayer.from_whitened(*pq, whitening)) for s, pq in found.snapshots.items()}
    return replace(fit, snapshots=kept)


def _start(settings: SystemTraining, law: Whitening, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if settings.start == "diagonal":
        entries = settings.start_scale * stream(seed, "start").uniform(1, 2, law.dim)
        return np.diag(entries), np.diag(1 / entries)
    size = 0.1 if settings.start == "small" else 1.0
    return size * np.eye(law.outputs), size * np.eye(law.dim)
