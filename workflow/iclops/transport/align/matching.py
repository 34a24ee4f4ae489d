"""The aligner's two numerical steps: an unbalanced match, and the smoothing of its pulls."""

from typing import NamedTuple

import torch
from torch import Tensor

from iclops.transport.align.centroids import Side
from iclops.transport.models._invariant import factor, squared_distances, squares

_SINKHORN_STEPS = 4
KERNEL_KNOBS = 6


class Match(NamedTuple):
    """For each centroid of the source, what it is matched with."""

    weights: Tensor
    centre: Tensor
    scatter: Tensor
    features: Tensor
    density: Tensor
    """The logarithm of the other side's mass nearby."""
    sent: Tensor
    """The logarithm of the share of its mass that it sends."""


def match(source: Side, target: Side, cost: Tensor, balance: Tensor, features: Tensor) -> Match:
    """Unbalanced Sinkhorn steps, for a cost in units of ε and for the target's `features`.

    `balance` is ρ / (ρ + ε). At 1 all mass is matched, and at 0 each point takes what is near.
    """
    logits = target.mass.log()[:, None] - cost
    top = logits.detach().amax(2, keepdim=True)
    kernel = (logits - top).clamp_min(-40).exp()
    sums = kernel.sum(2, keepdim=True)
    density = top + sums.log()
    sent = (1 - balance) * density
    for _ in range(_SINKHORN_STEPS):
        rows = source.mass[..., None] * sent.clamp_min(-30).exp() / sums
        scaling = ((rows.mT @ kernel) / target.mass[:, None] + 1e-4) ** -balance
        sums = kernel @ scaling.mT
        sent = (1 - balance) * (top + sums.log())
    weights = kernel * scaling / sums
    parts = [target.points, squares(target.points), features]
    centre, second, features = (weights @ torch.cat(parts, 2)).split([p.shape[2] for p in parts], 2)
    return Match(weights, centre, (second - squares(centre)).relu(), features, density, sent)


def smoothed(source: Side, spacing: Tensor, moves: Tensor, trust: Tensor, knobs: Tensor) -> Tensor:
    """A shift and a gain for each column, and a Gaussian process for what those leave.

    Its kernel is the sum of a linear one and of two Gaussian ones.
    """
    gain, near, far, *sizes = knobs.split(1, dim=2)
    share = trust / trust.sum(1, keepdim=True)
    centred = source.points - (share * source.points).sum(1, keepdim=True)
    trend = (share * moves).sum(1, keepdim=True)
    trend = trend + gain.sigmoid() * centred * column_slopes(source, share, moves)
    with torch.no_grad():
        apart = squared_distances(source.points, source.points)
    kernel = 0.1 * factor(sizes[0], 5) * centred @ centred.mT
    for size, reach in zip(sizes[1:], (spacing**0.7 * factor(near), factor(far)), strict=True):
        kernel = kernel + 0.3 * factor(size, 5) * (-apart / reach).clamp_min(-30).exp()
    noise = 0.03 / share[..., 0].clamp_min(1e-7)
    weights = torch.linalg.solve(kernel + torch.diag_embed(noise), moves - trend)
    return trend + kernel @ weights


def column_slopes(source: Side, share: Tensor, moves: Tensor) -> Tensor:
    """In each column, the slope of the moves over that column. Scatter is no evidence of one."""
    centred = source.points - (share * source.points).sum(1, keepdim=True)
    variance = (share * (centred.square() + source.scatter)).sum(1, keepdim=True)
    ridge = 0.05 * variance.mean(2, keepdim=True) + 1e-6
    return (share * centred * moves).sum(1, keepdim=True) / (variance + ridge)
