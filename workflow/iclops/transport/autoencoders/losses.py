"""Reconstruction losses."""

import numpy as np
import torch
from torch import Tensor


def ssim(first: Tensor, second: Tensor) -> Tensor:
    """Mean structural similarity of (count, height, width, colours) images in [0, 1].

    The window is Gaussian, 11 pixels wide with σ = 1.5, and stays inside the image.
    """
    x, y = first.permute(0, 3, 1, 2), second.permute(0, 3, 1, 2)
    rows, columns = (_window(size, x) for size in x.shape[-2:])
    local = rows @ torch.stack([x, y, x * x + y * y, x * y]) @ columns.T
    mean_x, mean_y, squares, product = local
    mean_squares, mean_product = mean_x**2 + mean_y**2, mean_x * mean_y
    luminance = (2 * mean_product + 0.01**2) / (mean_squares + 0.01**2)
    structure = (2 * (product - mean_product) + 0.03**2) / (squares - mean_squares + 0.03**2)
    return (luminance * structure).mean()


def _window(size: int, like: Tensor) -> Tensor:
    """The blur along one axis as a banded matrix, which beats a convolution on small images."""
    radius = min(5, (size - 1) // 2)
    pixels = torch.arange(size, dtype=like.dtype, device=like.device)
    distance = pixels[radius : size - radius, None] - pixels
    weights = torch.exp(-(distance**2) / (2 * 1.5**2)) * (distance.abs() <= radius)
    return weights / weights.sum(dim=1, keepdim=True)


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """The mean squared distance to the nearest point of the other cloud, summed over both ways."""
    if first.is_cpu:
        return _to_nearest(first, second) + _to_nearest(second, first)
    return _by_all_distances(first, second)


def _to_nearest(points: Tensor, others: Tensor) -> Tensor:
    """One cloud at a time stays in a CPU's cache, and NumPy's argmin is faster than torch's."""
    with torch.no_grad():
        lengths = others.square().sum(-1)[:, None]
        clouds = zip(lengths.split(1), points.split(1), others.split(1), strict=True)
        rows = [c.baddbmm(p, o.mT, alpha=-2).numpy().argmin(-1) for c, p, o in clouds]
    nearest = torch.from_numpy(np.concatenate(rows))
    matched = others.gather(1, nearest[..., None].expand(-1, -1, others.shape[-1]))
    return (points - matched).square().sum(-1).mean()


def _by_all_distances(first: Tensor, second: Tensor) -> Tensor:
    """This form has no indexing, whose gradient a GPU can make repeatable only by sorting."""
    lengths = first.square().sum(-1)[:, :, None] + second.square().sum(-1)[:, None]
    distances = lengths.baddbmm(first, second.mT, alpha=-2)
    return distances.amin(2).mean() + distances.amin(1).mean()
