"""The squared, unbiased maximum mean discrepancy under five Gaussian kernels.

k(u, v) = ⅕ Σₗ exp(−‖u − v‖² / σₗ), with σₗ = σ₀ · 2^(l − 3) for l = 1 … 5. Each kernel is the
square of the next wider one, so one exponential gives all five.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from iclops.transport import distances
from iclops.transport.distances import KERNELS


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
        needs_grad = ctx.needs_input_grad[0]
        own, own_grad = _kernel_sum(x, x, needs_grad)
        cross, cross_grad = _kernel_sum(x, y, needs_grad)
        other, _ = _kernel_sum(y, y, False)
        ctx.gradient = 4 * (own_grad / (n * (n - 1)) - cross_grad / (n * m))
        value = (own - n) / (n * (n - 1)) + (other - m) / (m * (m - 1)) - 2 * cross / (n * m)
        return value.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        return grad_output[:, None, None] * ctx.gradient, None


def _kernel_sum(x: Tensor, y: Tensor, needs_grad: bool) -> tuple[Tensor, Tensor]:
    """Σᵢⱼ k(xᵢ, yⱼ), and half its gradient in each xᵢ, for points in units of the widest kernel."""
    if _is_compiled(x):
        return _compiled_sum(x, y, needs_grad)
    left = torch.cat([2 * x, -x.square().sum(-1, keepdim=True), -torch.ones_like(x[..., :1])], -1)
    right = torch.cat([y, torch.ones_like(y[..., :1]), y.square().sum(-1, keepdim=True)], -1)
    kernel = (left @ right.mT).clamp_(max=0).exp_()
    summed, weighted = kernel.clone(), kernel.clone()
    for level in range(1, KERNELS):
        summed += kernel.square_()
        if needs_grad:
            weighted.add_(kernel, alpha=2**level)
    sums = weighted @ right
    total = summed.sum(-1).sum(-1, dtype=torch.float64)
    return total / KERNELS, (sums[..., :-2] - sums[..., -2:-1] * x) / KERNELS


def _is_compiled(points: Tensor) -> bool:
    return points.is_cpu and points.dtype == torch.float32


def _compiled_sum(x: Tensor, y: Tensor, needs_grad: bool) -> tuple[Tensor, Tensor]:
    ours, theirs = (np.ascontiguousarray(points.detach().numpy().mT) for points in (x, y))
    gradients = np.zeros_like(ours)
    if needs_grad:
        totals = list(map(distances.kernel_sum_with_gradient, ours, theirs, gradients))
    else:
        diagonal, tasks = x.shape[1] if x is y else 0, zip(ours, theirs, strict=True)
        totals = [distances.kernel_sum(a, b, 1, x is y) + diagonal for a, b in tasks]
    return torch.tensor(totals, dtype=torch.float64), torch.from_numpy(gradients).mT
