"""Fit the one-layer model to equation 8: one prompt and one query for each of N tasks.

The loss is quadratic in P, which least squares removes, leaving L-BFGS on Q. Whitening only
reparameterises the loss. Moments are float32, and the small solves float64.
"""

import logging
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.scores import Fit
from iclops.common.streams import stream
from iclops.systems.covariance import Frame
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer import OneLayer
from iclops.systems.prompts import standard_rows
from iclops.systems.quasi_newton import Minimum, minimise

log = logging.getLogger(__name__)

_BLOCK = 2**18  # matrix entries handled at once, to stay in the cache


class Slopes(NamedTuple):
    loss: float
    p: np.ndarray
    by_p: np.ndarray
    by_q: np.ndarray


@dataclass(frozen=True)
class TrainingSet:
    """In whitened coordinates, scaled so that the loss is the relative squared error."""

    moments: np.ndarray
    """mean(y xᵀ) of each prompt, times `balance`."""
    queries: np.ndarray
    labels: np.ndarray
    balance: np.ndarray
    """Evens out the scales of the labels, so that float32 suffices to solve for P."""

    @classmethod
    def draw(cls, operators: np.ndarray, frame: Frame, lengths: tuple[int, ...], seed: int) -> Self:
        rng, dim = stream(seed, "training prompts"), frame.dim
        moments = np.empty(operators.shape, np.float32)
        queries = rng.standard_normal(operators.shape[:2], np.float32)
        labels = np.empty_like(queries)
        sample = frame.whitened(operators[:64])
        scale = np.linalg.norm(sample, axis=(1, 2)).mean()
        spread = np.concatenate([*sample, frame.noise * frame.weight], axis=1) / scale
        axes, sizes, _ = np.linalg.svd(spread, full_matrices=False)
        balance = axes.T / np.maximum(sizes, 1e-6 * sizes[0])[:, None]
        weight, root = (
            (balance @ frame.weight / scale).astype(np.float32),
            frame.root.astype(np.float32),
        )
        stride = max(1, _BLOCK // dim**2) * len(lengths)
        for start in range(0, len(operators), stride):
            for offset, length in enumerate(lengths):
                part = slice(start + offset, start + stride, len(lengths))
                tasks = weight @ operators[part].astype(np.float32, copy=False) @ root
                rows = standard_rows(rng, len(tasks), frame, length, np.float32)
                outputs = tasks @ rows[..., :dim].mT
                if frame.noise:
                    outputs += frame.noise * weight @ rows[..., dim:].mT
                moments[part] = outputs @ rows[..., :dim]
                labels[part] = (tasks @ queries[part, :, None])[..., 0]
        return cls(moments, queries, labels @ np.linalg.inv(balance).T.astype(np.float32), balance)

    def slopes(self, q: np.ndarray, p: np.ndarray | None = None) -> Slopes:
        """Without a P, the best one for this Q is taken."""
        attended = (self.moments @ (self.queries @ q.T.astype(np.float32))[..., None])[..., 0]
        if p is None:
            gram, cross = _outer(attended, attended), _outer(attended, self.labels)
            balanced = solve_scaled(gram, cross, 1e-7).T
        else:
            balanced = p @ np.linalg.inv(self.balance)
        single = balanced.astype(np.float32)
        residual = attended @ single.T - self.labels
        back = ((residual @ single)[:, None] @ self.moments)[:, 0]
        by_p = (
            _outer(residual, attended) @ np.linalg.inv(self.balance).T if p is not None else 0 * q
        )
        loss, by_q = _sum_of_squares(residual), _outer(back, self.queries)
        total = self.total
        return Slopes(loss / total, balanced @ self.balance, 2 * by_p / total, 2 * by_q / total)

    @cached_property
    def total(self) -> float:
        return _sum_of_squares(self.labels)


def _outer(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left.T @ right).astype(np.float64)


def _sum_of_squares(rows: np.ndarray) -> float:
    return float(np.einsum("ti,ti->t", rows, rows).sum(dtype=np.float64))


def solve_scaled(gram: np.ndarray, right: np.ndarray, rounding: float) -> np.ndarray:
    """Solve normal equations that may be badly scaled, or singular when tasks are few."""
    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))[:, None]
    scaled = gram / scale / scale.T + rounding * np.eye(len(gram))
    return np.linalg.solve(scaled, right / scale) / scale


def curvature(spread: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Roughly the loss's curvature in Q, once P has absorbed what it can.

    P undoes any change of Q on the mean moment, so only `spread`, E[δMᵀ δM], is left. It acts
    directly, and again through the change that it forces on P.
    """
    steady = mean.T @ mean
    return spread + steady * np.trace(spread) / (np.trace(steady) + np.trace(spread))


def fit_one_layer(operators: np.ndarray, frame: Frame, settings: SystemTraining, seed: int) -> Fit:
    data = TrainingSet.draw(operators, frame, settings.prompt_length.mix, seed)
    return fit_training_set(data, frame, settings, seed)


def fit_training_set(data: TrainingSet, frame: Frame, settings: SystemTraining, seed: int) -> Fit:
    p, q = _start(settings, frame.dim, seed)
    start = OneLayer.from_whitened(p, q, frame)
    first = data.slopes(q, p).loss
    if settings.optimiser == "adam":
        p, found = _adam(data, frame, p, q, settings)
    else:
        p, found = _quasi_newton(data, q, settings.steps)
    if not found.history[-1] <= 100 * max(1.0, first):
        raise IclopsError(
            f"training diverged: the loss went from {first:.3g} to {found.history[-1]:.3g}; "
            "lower the learning rate"
        )
    log.info("%d steps, loss %.4g", len(found.history), found.history[-1])
    weights = OneLayer.from_whitened(p, found.point, frame)
    return Fit(asdict(start), asdict(weights), np.array([first, *found.history]), found.converged)


def _start(settings: SystemTraining, dim: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    if settings.start == "diagonal":
        entries = settings.start_scale * stream(seed, "start").uniform(1, 2, dim)
        return np.diag(entries), np.diag(1 / entries)
    size = 0.1 if settings.start == "small" else 1.0
    return size * np.eye(dim), size * np.eye(dim)


def _quasi_newton(data: TrainingSet, q: np.ndarray, steps: int) -> tuple[np.ndarray, Minimum]:
    def objective(q: np.ndarray) -> tuple[float, np.ndarray]:
        slopes = data.slopes(q)
        return slopes.loss, slopes.by_q

    sample = np.linalg.inv(data.balance) @ data.moments[:1024]
    deviations = (sample - sample.mean(axis=0)).reshape(-1, len(q))
    shape = curvature(deviations.T @ deviations / len(sample), sample.mean(axis=0))
    found = minimise(objective, q, shape, steps)
    return data.slopes(found.point).p, found


def _adam(
    data: TrainingSet, frame: Frame, p: np.ndarray, q: np.ndarray, settings: SystemTraining
) -> tuple[np.ndarray, Minimum]:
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
    return p, Minimum(weights[1], history[1:] or history, bool(settled))
