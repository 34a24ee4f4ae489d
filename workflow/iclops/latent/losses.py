"""Reconstruction losses."""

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
    return _to_nearest(first, second) + _to_nearest(second, first)


def _to_nearest(points: Tensor, others: Tensor) -> Tensor:
    with torch.no_grad():
        lengths = others.square().sum(-1)[:, None]
        # One cloud at a time stays in a CPU's cache.
        step = len(points) if points.is_cuda else 1
        parts = zip(lengths.split(step), points.split(step), others.split(step), strict=True)
        nearest = torch.cat([_argmin(c.baddbmm(p, o.mT, alpha=-2)) for c, p, o in parts])
    matched = others.gather(1, nearest[..., None].expand(-1, -1, others.shape[-1]))
    return (points - matched).square().sum(-1).mean()


def _argmin(values: Tensor) -> Tensor:
    # NumPy's argmin is vectorised on a CPU, and torch's is not.
    if values.device.type == "cpu":
        return torch.from_numpy(values.numpy().argmin(-1))
    return values.argmin(-1)
