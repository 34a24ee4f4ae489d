"""The squared, unbiased maximum mean discrepancy under five Gaussian kernels.

k(u, v) = ⅕ Σₗ exp(−‖u − v‖² / σₗ), with σₗ = σ₀ · 2^(l − 3) for l = 1 … 5. Each kernel is the
square of the next wider one, so one exponential gives all five.
"""

from typing import Any

import torch
from torch import Tensor

KERNELS = 5
_BLOCK = 2**16  # pairs that a CPU keeps in its cache


def bandwidth(points: Tensor) -> Tensor:
    """σ₀: the mean squared distance between distinct points, (..., count, dim) → (...)."""
    return (2 * points.detach().var(dim=-2).sum(-1)).clamp_min(1e-12)


def mmd2(generated: Tensor, reference: Tensor, base: Tensor | None = None) -> Tensor:
    """MMD² of (..., n, dim) against (..., m, dim), differentiable in `generated`.

    The bandwidth `base` defaults to that of the pooled points, as in the paper, and is held fixed.
    """
    if base is None:
        base = bandwidth(torch.cat([generated, reference], dim=-2))
    # Centring keeps float32 distances exact far from the origin.
    centre = reference.mean(dim=-2, keepdim=True)
    unit = (4 * base).rsqrt()[..., None, None]
    x, y = (generated - centre) * unit, ((reference - centre) * unit).detach()
    flat = [points.reshape(-1, *points.shape[-2:]) for points in (x, y)]
    return _Discrepancy.apply(*flat).reshape(x.shape[:-2])


class _Discrepancy(torch.autograd.Function):
    """The gradient is formed with the value, so that no n × m matrix is kept."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        n, m = x.shape[1], y.shape[1]
        slope = ctx.needs_input_grad[0]
        own, own_pull = _kernel_sum(x, x, slope)
        cross, cross_pull = _kernel_sum(x, y, slope)
        other, _ = _kernel_sum(y, y, False)
        ctx.gradient = 4 * (own_pull / (n * (n - 1)) - cross_pull / (n * m))
        value = (own - n) / (n * (n - 1)) + (other - m) / (m * (m - 1)) - 2 * cross / (n * m)
        return value.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return upstream[:, None, None] * ctx.gradient, None


def _kernel_sum(x: Tensor, y: Tensor, slope: bool) -> tuple[Tensor, Tensor]:
    """Σᵢⱼ k(xᵢ, yⱼ), and half its gradient in each xᵢ, for points in units of the widest kernel."""
    tasks, rows, _ = x.shape
    left = torch.cat([2 * x, -x.square().sum(-1, keepdim=True), -torch.ones_like(x[..., :1])], -1)
    right = torch.cat([y, torch.ones_like(y[..., :1]), y.square().sum(-1, keepdim=True)], -1)
    total = x.new_zeros(tasks, dtype=torch.float64)
    pull = torch.zeros_like(x)
    height = rows if x.is_cuda else max(1, _BLOCK // (tasks * y.shape[1]))
    for top in range(0, rows, height):
        block = slice(top, top + height)
        # The floor keeps the narrowest kernel from underflowing into slow subnormal numbers.
        exponent = left[:, block] @ right.mT
        kernel = exponent.clamp_(-20, 0).exp_()
        summed, weighted = kernel.clone(), kernel.clone() if slope else kernel
        for level in range(1, KERNELS):
            kernel = torch.threshold_(kernel, 1e-15, 0).square_() if level > 1 else kernel.square_()
            summed += kernel
            if slope:
                weighted.add_(kernel, alpha=2**level)
        total += summed.sum(-1).sum(-1, dtype=torch.float64)
        if slope:
            sums = weighted @ right[..., :-1]
            pull[:, block] = sums[..., :-1] - sums[..., -1:] * x[:, block]
    return total / KERNELS, pull / KERNELS
