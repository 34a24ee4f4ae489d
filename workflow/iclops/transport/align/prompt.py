"""What the aligner is given of two samples. Nothing here is learned.

Each sample is centred on its own mean, and both are divided by one number, their typical spread.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from iclops.core.units import Units
from iclops.transport.align.centroids import Centroids, Side, centroid_count, centroids_of
from iclops.transport.models._invariant import softmax, squared_distances, squares
from iclops.transport.pairs.prompt import as_batch
from iclops.transport.pairs.weights import Weighted

INVARIANTS, SHIFT_FEATURES = 16, 29
_CLIMBS = 4
_COARSE, _ANCHORS = 32, 7
_FARTHEST = 20  # spreads; samples that lie further apart look alike to the network


class Summary(NamedTuple):
    """A sample at three levels of detail."""

    fine: Centroids
    coarse: Centroids
    anchors: Centroids
    size: float
    units: Units

    @classmethod
    def of(cls, sample: Weighted, scale: float, count: int, offset: float) -> Self:
        units = Units(sample.mean, np.array([scale]))
        fine = centroids_of(Weighted(units.standard(sample.points), sample.mass), count, offset)
        # The root gives rare clusters a say.
        centres = Weighted.of(fine.points, np.sqrt(fine.mass))
        coarse, anchors = (centroids_of(centres, min(count, k), 0.5) for k in (_COARSE, _ANCHORS))
        return cls(fine, coarse, anchors, sample.effective_size, units)


def summaries(source: Weighted, target: Weighted, offset: float = 0.5) -> tuple[Summary, Summary]:
    """The smaller sample sets the number of centroids, since it limits what can be told."""
    count = centroid_count(min(len(source.points), len(target.points)))
    scale = np.hypot(source.spread, target.spread) / np.sqrt(2)
    scale = scale or np.abs(source.points[0] - target.points[0]).max() or 1.0
    return Summary.of(source, scale, count, offset), Summary.of(target, scale, count, offset)


class Prompt(NamedTuple):
    source: Side
    target: Side
    unmoved: Tensor
    """The move that leaves the source where it is."""
    spacing: Tensor
    """The square of the least length that the centroids resolve."""
    invariants: Tensor
    shifts: Tensor
    """Moves of the whole source that might lay it on the target: (tasks, shifts, dim)."""
    shift_features: Tensor

    @classmethod
    def of(cls, tasks: Sequence[tuple[Summary, Summary]]) -> Self:
        """The tasks must agree in their dimension and in their number of centroids."""
        starts, ends = zip(*tasks, strict=True)
        (source, target), coarse, anchors = zip(_levels(starts), _levels(ends), strict=True)
        apart = np.stack([end.units.standard(start.units.centre) for start, end in tasks])
        apart /= np.maximum(1, np.hypot.reduce(apart, axis=1, keepdims=True) / _FARTHEST)
        unmoved = as_batch(list(apart[:, None]))
        distance = (squares(unmoved)[:, 0] + 1e-3).log() / 3
        dim = torch.full_like(distance, np.log(apart.shape[1]) / 2 - 1)
        invariants = torch.cat([distance, dim, *_invariants(starts), *_invariants(ends)], dim=1)
        spacings = [side.spacing(2) + side.mean_scatter / 4 for side in (source, target)]
        spacing = (spacings[0] + spacings[1])[..., None] / 2
        shifts, features = _shifts_between(coarse, anchors, unmoved, spacing)
        return cls(source, target, unmoved, spacing, invariants, shifts, features)


def _levels(summaries: Sequence[Summary]) -> list[Side]:
    """The fine centroids, the coarse ones and the anchors."""
    levels = zip(*((each.fine, each.coarse, each.anchors) for each in summaries), strict=True)
    return list(map(Side.of, levels))


def _invariants(summaries: Sequence[Summary]) -> list[Tensor]:
    """A sample's size, and how widely it spreads at each level of detail."""
    fine, *others = _levels(summaries)
    covariance = (fine.mass[..., None] * fine.points).mT @ fine.points
    lengths = [each.mean_scatter for each in (fine, *others)]
    lengths += [fine.spacing(2), fine.mean(squares(fine.points))]
    lengths.append(covariance.square().sum((1, 2))[:, None].sqrt())
    sizes = as_batch([np.array([each.size]) for each in summaries])
    return [(sizes / 512).log() / 2, *((each + 1e-4).log() / 2 + 1 for each in lengths)]


def _shifts_between(
    coarse: tuple[Side, Side], anchors: tuple[Side, Side], unmoved: Tensor, spacing: Tensor
) -> tuple[Tensor, Tensor]:
    """The shifts and their features. The first is no move, and the second matches the means.

    Each pair of coarse centroids votes for the shift between them. The other shifts climb to the
    votes' nearest peak, from those two and from each pair of anchors.
    """
    source, target = coarse
    reach = spacing + (source.spacing(1) + target.spacing(1))[..., None] / 4
    votes, plain = _steps(source, target), torch.cat([unmoved, 0 * unmoved], dim=1)
    weights = (target.mass[:, None] * source.mass[:, :, None]).flatten(1)[:, None].log() / 2
    shifts = torch.cat([plain, _steps(*anchors)], dim=1)
    for _ in range(_CLIMBS):
        shifts = softmax(weights - squared_distances(shifts, votes) / reach) @ votes
    shifts = torch.cat([plain, shifts], dim=1)

    # How far each shift moves the source, and how much of either side it lays on the other.
    length = squares(shifts - unmoved)
    lengths = length, length / reach, squares(shifts), squares(shifts) / reach
    features = [(each + 1e-2).log() / 3 for each in lengths]
    features.append((torch.arange(shifts.shape[1]) < 2).float()[:, None].expand_as(length))
    gaps = (squared_distances(shifts, votes) / reach).unflatten(2, (source.mass.shape[1], -1))
    for side, nearest in ((source, gaps.amin(3)), (target, gaps.amin(2))):
        for width in (0.5, 1, 2, 4, 10, 30):
            covered = (-nearest / width).clamp_min(-30).exp()
            features += [covered @ side.mass[..., None], covered.mean(2, keepdim=True)]
    return shifts, torch.cat(features, dim=2)


def _steps(source: Side, target: Side) -> Tensor:
    return (target.points[:, None] - source.points[:, :, None]).flatten(1, 2)
