"""Fit the one-layer model: to convergence by L-BFGS, or by a fixed number of steps."""

import logging
from dataclasses import asdict

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.curvature import sample_size
from iclops.systems.one_layer.gradient import Minimum
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.one_layer.lbfgs import minimise
from iclops.systems.one_layer.loss import TrainingPrompts

log = logging.getLogger(__name__)


def fit_one_layer(
    operators: np.ndarray, whitening: Whitening, settings: SystemTraining, seed: int
) -> Fit:
    data = TrainingPrompts.draw(operators, whitening, settings.prompt_length.mix, seed)
    return fit_to_prompts(data, whitening, settings, seed)


def fit_to_prompts(
    data: TrainingPrompts, whitening: Whitening, settings: SystemTraining, seed: int
) -> Fit:
    p, q = _start(settings, whitening, seed)
    start = asdict(OneLayer.from_whitened(p, q, whitening))
    first = data.loss_gradient(q, p).loss
    if settings.optimiser != "lbfgs":
        found = _descend(data, whitening, p, q, settings)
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
    weights = asdict(OneLayer.from_whitened(found.p, found.q, whitening))
    history, stalled = np.array([first, *found.history]), not found.converged
    about = {"stalled": True} if stalled and settings.optimiser == "lbfgs" else {}
    kept = {s: asdict(OneLayer.from_whitened(*pq, whitening)) for s, pq in found.snapshots.items()}
    return Fit(start, weights, history, found.converged, about=about, snapshots=kept)


def _start(settings: SystemTraining, law: Whitening, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if settings.start == "diagonal":
        entries = settings.start_scale * stream(seed, "start").uniform(1, 2, law.dim)
        return np.diag(entries), np.diag(1 / entries)
    size = 0.1 if settings.start == "small" else 1.0
    return size * np.eye(law.outputs), size * np.eye(law.dim)


def _descend(
    data: TrainingPrompts,
    whitening: Whitening,
    p: np.ndarray,
    q: np.ndarray,
    settings: SystemTraining,
) -> Minimum:
    """Take steps at a constant rate, in the entries of the plain P, as the paper does."""
    import torch  # L-BFGS need not wait for it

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
