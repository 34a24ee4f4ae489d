"""The squared, unbiased maximum mean discrepancy under five Gaussian kernels.

k(u, v) = ⅕ Σₗ exp(−‖u − v‖² / σₗ), with σₗ = σ₀ · 2^(l − 3) for l = 1 … 5. Each kernel is the
square of the next wider one, so one exponential gives all five.
"""

import math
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
    """Σᵢⱼ k(xᵢ, yⱼ), and half its gradient in each xᵢ, for points in units of the widest kernel.

    Within one sample, only the blocks on and above the diagonal are formed.
    """
    tasks, rows, _ = x.shape
    left = torch.cat([2 * x, -x.square().sum(-1, keepdim=True), -torch.ones_like(x[..., :1])], -1)
    left /= math.log(2)  # exp2 is faster than exp
    right = torch.cat([y, torch.ones_like(y[..., :1]), y.square().sum(-1, keepdim=True)], -1)
    total, sums = x.new_zeros(tasks, dtype=torch.float64), torch.zeros_like(left)
    height = max(1, _BLOCK // (tasks * y.shape[1])) if x.is_cpu else rows
    for top in range(0, rows, height):
        block, columns = slice(top, top + height), right[:, top:] if x is y else right
        summed, weighted = _kernels(left[:, block] @ columns.mT, slope)
        total += summed.sum(-1).sum(-1, dtype=torch.float64)
        if slope:
            sums[:, block] += weighted @ columns
        if x is y and block.stop < rows:
            total += summed[..., height:].sum(-1).sum(-1, dtype=torch.float64)
            if slope:
                sums[:, block.stop :] += weighted[..., height:].mT @ right[:, block]
    return total / KERNELS, (sums[..., :-2] - sums[..., -2:-1] * x) / KERNELS


def _kernels(exponent: Tensor, slope: bool) -> tuple[Tensor, Tensor]:
    """The sum of the kernels and, for the slope, their sum with each over its width."""
    # The floors keep the narrow kernels from underflowing into slow subnormal numbers.
    kernel, floor = exponent.clamp_(-30, 0).exp2_(), exponent.new_full((), 1e-18)
    summed = torch.addcmul(kernel, kernel, kernel)
    weighted = torch.addcmul(kernel, kernel, kernel, value=2) if slope else summed
    for level in range(2, KERNELS):
        torch.addcmul(floor, kernel, kernel, out=kernel)
        summed.addcmul_(kernel, kernel)
        if slope:
            weighted.addcmul_(kernel, kernel, value=2**level)
    return summed, weighted
