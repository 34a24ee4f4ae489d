"""Shifts of the whole source that might lay it on the target, for the aligner to choose among."""

import torch
from torch import Tensor

from iclops.transport.align.centroids import Side
from iclops.transport.models._invariant import softmax, squared_distances, squares

SHIFT_FEATURES = 29
_CLIMBS = 4


def shifts_between(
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
