"""Classical estimators. They are told the source exactly, which only helps them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from iclops.transport.tasks import Pools, Source, moments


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

    @classmethod
    def average(cls, source: Source, pools: Pools) -> Self:
        """The mean of the training tasks' plug-in maps: the best that ignores the prompt."""
        maps = [cls.plug_in(source, pools[task]) for task in range(min(len(pools), 1000))]
        return cls(np.mean([m.matrix for m in maps], 0), np.mean([m.shift for m in maps], 0))

    def __call__(self, query: np.ndarray) -> np.ndarray:
        return query @ self.matrix + self.shift


def entropic_map(
    source: np.ndarray, target: np.ndarray, query: np.ndarray, smoothing: float
) -> np.ndarray:
    """The barycentric map of POT's entropic plan, extended to new points by its dual potential.

    Both sides are centred and scaled to unit total variance, so `smoothing` (ε) has no unit.
    """
    import ot

    x, points = (_standard(source, array) for array in (source, query))
    y = _standard(target, target)
    cost = ot.dist(x, y)
    # Subtracting row and column minima changes no plan, and keeps the kernel from underflowing.
    cost -= cost.min(axis=1, keepdims=True)
    offset = cost.min(axis=0)
    cost = np.minimum(cost - offset, 200 * smoothing)
    _, duals = ot.sinkhorn(
        ot.unif(len(x)), ot.unif(len(y)), cost, smoothing, stopThr=1e-4, log=True, warn=False
    )
    logits = (2 * points @ y.T - (y**2).sum(axis=1) + offset) / smoothing + np.log(duals["v"])
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -200))
    return weights @ target / weights.sum(axis=1, keepdims=True)


def nearest_neighbour_map(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """POT's exact plan, with each query sent where its nearest source point goes."""
    import ot

    cost = ot.dist(_standard(source, source), _standard(target, target))
    plan = ot.emd(ot.unif(len(source)), ot.unif(len(target)), cost, numItermax=10**8)
    return (len(source) * plan @ target)[ot.dist(query, source).argmin(axis=1)]


def _standard(like: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points - like.mean(axis=0)) / (np.sqrt(like.var(axis=0).sum()) or 1.0)
