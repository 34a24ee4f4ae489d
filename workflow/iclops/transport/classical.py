"""Classical estimators of the optimal map."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from iclops.core.units import Units
from iclops.transport.tasks import Source, moments

_MISPLACED = 1e-3
"""Sinkhorn has converged when the targets' loads are wrong by less than this share of the mass."""
_ROUNDS, _STEPS = 40, 250
_DEEPEST = 200  # e^−200 stands for every smaller weight, which would be slow to compute with

Map = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(source, target, query) → moved query."""


def matrix_power(covariance: np.ndarray, power: float) -> np.ndarray:
    """A power of a symmetric matrix, finite even where that is singular."""
    spectrum, axes = np.linalg.eigh(covariance)
    floor = 1e-12 * max(spectrum[-1], 1e-12) if power < 0 else 0.0
    return (axes * np.maximum(spectrum, floor) ** power) @ axes.T


@dataclass(frozen=True)
class AffineMap:
    matrix: np.ndarray
    shift: np.ndarray

    @classmethod
    def plug_in(cls, source: Source, target: np.ndarray) -> Self:
        """The optimal map between Gaussians with the moments of the source and the samples."""
        (start, spread), (end, covariance) = source.moments, moments(target)
        root, inverse = matrix_power(spread, 0.5), matrix_power(spread, -0.5)
        matrix = inverse @ matrix_power(root @ covariance @ root, 0.5) @ inverse
        return cls(matrix, end - start @ matrix)

    def __call__(self, query: np.ndarray) -> np.ndarray:
        return query @ self.matrix + self.shift


class NotConverged(Exception):
    """Sinkhorn's iteration reached its limit. `moved` is the answer of its last step."""

    def __init__(self, moved: np.ndarray) -> None:
        self.moved = moved


def entropic_map(
    source: np.ndarray, target: np.ndarray, query: np.ndarray, smoothing: float
) -> np.ndarray:
    """The barycentric map of POT's entropic plan, extended to new points by its dual potential.

    Both sides are centred and scaled to unit total variance, so `smoothing` (ε) has no unit.
    """
    x, points = (_standard(source, array) for array in (source, query))
    y = _standard(target, target)
    # Terms of the cost ‖x − y‖² that depend on one side alone go into that side's potential.
    potential, converged = _target_potential(
        2 * x @ y.T / smoothing, -(y**2).sum(axis=1) / smoothing
    )
    moved = _softmax(2 * points @ y.T / smoothing + potential) @ target
    if not converged:
        raise NotConverged(moved)
    return moved


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -_DEEPEST))
    return weights / weights.sum(axis=1, keepdims=True)


def _target_potential(gain: np.ndarray, potential: np.ndarray) -> tuple[np.ndarray, bool]:
    """The g with which the rows softmax(gain + g) load every target equally, and whether it does.

    POT's plain iteration is far quicker than its log-domain one, but needs a cap on the cost. So it
    runs in rounds, each on the cost less the potentials so far, until one has converged with
    potentials too small for a capped entry to carry any mass.
    """
    import ot

    sources, targets = map(ot.unif, gain.shape)
    tolerance = min(1e-4, _MISPLACED / len(targets) ** 0.5)
    for _ in range(_ROUNDS):
        cost = -potential - gain
        cost -= cost.min(axis=1, keepdims=True)
        cost -= (offset := cost.min(axis=0))
        np.minimum(cost, _DEEPEST, out=cost)
        _, duals = ot.sinkhorn(
            sources, targets, cost, 1, numItermax=_STEPS, stopThr=tolerance, log=True, warn=False
        )
        potential = potential + offset + (step := np.log(duals["v"]))
        if duals["err"] and duals["err"][-1] < tolerance and np.ptp(step) < _DEEPEST / 2:
            return potential, True
    return potential, False


def nearest_neighbour_map(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """POT's exact plan, with each query sent where its nearest source point goes."""
    import ot

    cost = ot.dist(_standard(source, source), _standard(target, target))
    plan = ot.emd(ot.unif(len(source)), ot.unif(len(target)), cost, numItermax=10**8)
    return (len(source) * plan @ target)[ot.dist(query, source).argmin(axis=1)]


def _standard(like: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - like.mean(axis=0)) / (np.sqrt(like.var(axis=0).sum()) or 1.0)


def gaussian_map(
    source: np.ndarray, target: np.ndarray, query: np.ndarray, ridge: float
) -> np.ndarray:
    """POT's map between Gaussians. `ridge` times its mean variance is added to each covariance."""
    import ot

    start, end = (Units.of_table([side], by_column=False) for side in (source, target))
    matrix, shift = ot.gaussian.empirical_bures_wasserstein_mapping(
        start.standard(source), end.standard(target), reg=ridge
    )
    return end.restore(start.standard(query) @ matrix + shift)


def unbalanced_map(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Three rounds of POT's unbalanced plan, with ε = ρ = 0.05 of the target's total variance.

    Each round subtracts the source's barycentres with itself, and smooths the moves by a Gaussian
    kernel of width 0.5, weighted by the mass that each point sends.
    """
    import ot

    def barycentres(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cost = np.minimum(ot.dist(x, y), _DEEPEST * 0.05)
        plan = ot.sinkhorn_unbalanced(ot.unif(len(x)), ot.unif(len(y)), cost, 0.05, 0.05)
        return plan @ y / (sent := plan.sum(axis=1, keepdims=True)), sent

    x, y, points = (_standard(target, each) for each in (source, target, query))
    for _ in range(3):
        (ends, sent), (starts, _) = barycentres(x, y), barycentres(x, x)
        both = np.vstack([x, points])
        both += _softmax(np.log(sent.T) - ot.dist(both, x) / (2 * 0.5**2)) @ (ends - starts)
        x, points = np.split(both, [len(x)])
    return target.mean(axis=0) + (np.sqrt(target.var(axis=0).sum()) or 1.0) * points
