"""A fixed number of Sinkhorn steps, with their exact gradient."""

from typing import Any

import torch
from torch import Tensor

_STEPS = 12
_OVERSHOOT = 1.6  # going this far past each update needs several times fewer steps
_LEAST_LOAD = 1e-6  # a target that no source comes near is given up, and its weight stays finite


def balance(kernel: Tensor) -> Tensor:
    """The g with which the rows of kernel · exp(g), scaled to sum to 1, load all columns alike.

    The kernel has the shape (tasks, sources, targets), and g has (tasks, 1, targets).
    """
    return _Balance.apply(kernel)


class _Balance(torch.autograd.Function):
    """Autograd would form a matrix for each step's gradient. This sums them in one product."""

    @staticmethod
    def forward(ctx: Any, kernel: Tensor) -> Tensor:
        tasks, sources, targets = kernel.shape
        scales = [kernel.new_ones(tasks, 1, sources), kernel.new_ones(tasks, 1, targets)]
        ctx.updates = []
        for update in range(2 * _STEPS):
            side = update % 2  # 0 rescales the rows, and 1 the columns
            stride = _OVERSHOOT if 3 < update < 2 * _STEPS - 2 else 1.0
            other = scales[1 - side]
            load = other @ kernel + _LEAST_LOAD if side else other @ kernel.mT * (sources / targets)
            scales[side] = scales[side] ** (1 - stride) * load**-stride
            ctx.updates.append((side, stride, other, load))
        ctx.save_for_backward(kernel)
        return scales[1].log()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        (kernel,) = ctx.saved_tensors
        tasks, sources, targets = kernel.shape
        # The gradients in the logarithms of the rows' and the columns' scales.
        slopes = [kernel.new_zeros(tasks, 1, sources), upstream]
        rows, columns = [], []
        for side, stride, other, load in reversed(ctx.updates):
            pull = slopes[side] / load * (-stride if side else -stride * sources / targets)
            slopes[side] = (1 - stride) * slopes[side]
            slopes[1 - side] = slopes[1 - side] + other * (pull @ (kernel.mT if side else kernel))
            rows.append(other if side else pull)
            columns.append(pull if side else other)
        return torch.cat(rows, dim=1).mT @ torch.cat(columns, dim=1)
