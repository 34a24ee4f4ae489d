"""What a two-sided network is given of its two samples. Nothing here is learned.

Each side is centred, and scaled so that the mean squared length of its points is 1. An optimal map
stays optimal under that change.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from iclops.core.units import Units
from iclops.transport.pairs.weights import Weighted

INVARIANTS = 14


class Sides:
    """Two samples in their own units, and the change of each to standard units."""

    def __init__(self, source: Weighted, target: Weighted) -> None:
        # A side of one repeated point has no size, and borrows the other's.
        sizes = [size for side in (source, target) if (size := side.spread)] or [1.0]
        self.source_units = Units(source.mean, np.array(sizes[:1]))
        self.target_units = Units(target.mean, np.array(sizes[-1:]))
        self.source = source._replace(points=self.source_units.standard(source.points))
        self.target = target._replace(points=self.target_units.standard(target.points))


class Spectrum(NamedTuple):
    """A sample's principal axes, as columns, and three logarithms of the variance along each."""

    axes: Tensor
    features: Tensor


class Prompt(NamedTuple):
    """The first axis of each tensor counts the tasks."""

    source: Tensor
    target: Tensor
    source_weights: Tensor
    """Of the shape (tasks, points, 1), and with the mean 1."""
    target_weights: Tensor
    source_spectrum: Spectrum
    target_spectrum: Spectrum
    linear: Tensor
    """The matrix of the optimal map between Gaussians with the samples' covariances."""
    inverse: Tensor
    """The matrix of the optimal map in the other direction."""
    offset: Tensor
    """The step from the target's mean to the source's, damped where sampling cannot explain it."""
    product_size: Tensor
    """The usual size of the inner product of a source point and a target point."""
    target_product_size: Tensor
    """The usual size of the inner product of two target points."""
    invariants: Tensor
    """Numbers about the samples that no rotation, shift or scaling changes."""

    @classmethod
    def of(cls, tasks: Sequence[Sides]) -> Self:
        """The tasks must agree in their dimension and in their numbers of points."""
        stack = partial(as_batch, dtype=torch.float64)
        start, end = _Moments([t.source for t in tasks]), _Moments([t.target for t in tasks])
        ratio = stack([t.source_units.scale / t.target_units.scale for t in tasks]).clamp(1e-9, 1e9)
        offset = stack([t.target_units.standard(t.source_units.centre) for t in tasks])
        offset = offset.clamp(-1e9, 1e9)
        # If the two means were equal, this would be 1 on average.
        chi_square = offset.square().sum(1, keepdim=True) / (ratio**2 / start.count + 1 / end.count)
        overlap = (start.covariance * end.covariance).sum((1, 2))[:, None]
        both = start.concentration + end.concentration
        invariants = [
            *start.invariants(),
            *end.invariants(),
            (overlap + 1e-4).log() / 2 + 1,
            ((1 - 2 * overlap / both).abs() + 1e-4).log() / 3,
            (chi_square + 0.01).log().clamp_max(6) / 3,
            (5 * ratio.log()).tanh(),
        ]
        linear, inverse = _gaussian_maps(start, end)
        return cls(
            start.points.float(),
            end.points.float(),
            start.weights.float(),
            end.weights.float(),
            start.spectrum(),
            end.spectrum(),
            linear.float(),
            inverse.float(),
            offset=(offset / (1 + chi_square / 8))[:, None].float(),
            product_size=(overlap + 1e-4).sqrt()[:, None].float(),
            target_product_size=end.concentration.sqrt()[:, None].float(),
            invariants=torch.cat(invariants, dim=1).float(),
        )


def as_batch(arrays: Sequence[np.ndarray], dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(np.stack(arrays), dtype=dtype).contiguous()


class _Moments:
    """A sample's moments. None uses the dimension, so a constant column changes nothing."""

    def __init__(self, samples: Sequence[Weighted]) -> None:
        points, mass = (as_batch(each, torch.float64) for each in zip(*samples, strict=True))
        self.points, self.weights = points, (mass * mass.shape[1])[..., None]
        self.count = 1 / mass.square().sum(dim=1, keepdim=True)
        lengths = points.square().sum(dim=2)
        lengths = lengths - (mass * lengths).sum(dim=1, keepdim=True)
        self.tails = (mass * lengths**2).sum(dim=1, keepdim=True) / (1 + 1e-12 - 1 / self.count)
        self.covariance = (mass[..., None] * points).mT @ points
        variances, self.axes = torch.linalg.eigh(self.covariance)
        self.variances = variances.clamp_min(0)
        # This is 1/k for a sample that spreads evenly in k directions.
        self.concentration = self.variances.square().sum(dim=1, keepdim=True).clamp_min(1e-4)

    def invariants(self) -> list[Tensor]:
        """The size, the tails, and three measures of the directions that the sample spreads in."""
        return [
            (self.count / 128).log() / 2,
            (self.tails / self.concentration + 0.01).log() / 2,
            self.concentration.log() / 2 + 1,
            (self.variances.sqrt().sum(dim=1, keepdim=True) + 0.01).log() - 1,
            (self.variances[:, -1:] + 1e-4).log() / 2 + 1,
        ]

    def spectrum(self) -> Spectrum:
        """Each variance beside a typical one, beside their sum, and beside the sampling noise."""
        features = [
            (self.variances / self.concentration + 1e-3).log() / 2,
            (self.variances + 1e-4).log() / 3 + 1,
            (self.variances * self.count + 0.1).log() / 3,
        ]
        return Spectrum(self.axes.float(), torch.stack(features, dim=2).float())


def _gaussian_maps(start: _Moments, end: _Moments) -> tuple[Tensor, Tensor]:
    """The optimal map between two Gaussians, and its inverse, as matrices.

    Both covariances get a ridge of the size of their sampling noise.
    """

    def power(variances: Tensor, axes: Tensor, exponent: float) -> Tensor:
        return (axes * variances[:, None] ** exponent) @ axes.mT

    ridge = 1e-4 + (1 / start.count + 1 / end.count) / 2
    root, inverse_root = (power(start.variances + ridge, start.axes, p) for p in (0.5, -0.5))
    values, axes = torch.linalg.eigh(root @ power(end.variances + ridge, end.axes, 1) @ root)
    forward = inverse_root @ power(values, axes, 0.5) @ inverse_root
    return forward, root @ power(values, axes, -0.5) @ root
