"""A fixed number of Sinkhorn steps, with their exact gradient."""

from typing import Any

import torch
from torch import Tensor

_STEPS = 16
_LEAST_MARGINAL = 1e-6  # a point that the other side hardly reaches keeps a finite scale


def balance(kernel: Tensor, source_weights: Tensor, target_weights: Tensor) -> Tensor:
    """The scaling w for which kernel · w, with its rows scaled too, is a plan for these weights.

    The kernel has the shape (tasks, sources, targets). Each side's weights have the shape
    (tasks, 1, points) and the mean 1, and w has the shape of the target's.
    """
    _, sources, targets = kernel.shape
    return _Sinkhorn.apply(kernel, source_weights * (targets / sources), target_weights)


class _Sinkhorn(torch.autograd.Function):
    """Autograd would form a matrix for each step's gradient. This sums them in one product."""

    @staticmethod
    def forward(ctx: Any, kernel: Tensor, supply: Tensor, demand: Tensor) -> Tensor:
        rows, columns = [], [torch.ones_like(demand)]
        for _ in range(_STEPS):
            rows.append(supply / (columns[-1] @ kernel.mT + _LEAST_MARGINAL))
            columns.append(1 / (rows[-1] @ kernel / demand + _LEAST_MARGINAL))
        ctx.save_for_backward(kernel, supply, demand, torch.stack(rows), torch.stack(columns))
        return columns[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        kernel, supply, demand, rows, columns = ctx.saved_tensors
        left, right = [], []
        for step in reversed(range(_STEPS)):
            grad_column_sums = -gradient * columns[step + 1] ** 2 / demand
            grad_row_sums = -(grad_column_sums @ kernel.mT) * rows[step] ** 2 / supply
            gradient = grad_row_sums @ kernel
            left += [rows[step], grad_row_sums]
            right += [grad_column_sums, columns[step]]
        return torch.cat(left, dim=1).mT @ torch.cat(right, dim=1), None, None
