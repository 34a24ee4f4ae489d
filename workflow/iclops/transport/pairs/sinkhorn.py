"""A fixed number of Sinkhorn steps, with their exact gradient."""

from typing import Any

import torch
from torch import Tensor

_STEPS = 16
_LEAST_MARGINAL = 1e-6  # a point that the other side hardly reaches keeps a finite scale


def balance(kernel: Tensor) -> Tensor:
    """The scaling w for which kernel · w, with rows scaled to sum to 1, has equal column sums.

    The kernel has the shape (tasks, sources, targets), and w has (tasks, 1, targets).
    """
    return _Sinkhorn.apply(kernel)


class _Sinkhorn(torch.autograd.Function):
    """Autograd would form a matrix for each step's gradient. This sums them in one product."""

    @staticmethod
    def forward(ctx: Any, kernel: Tensor) -> Tensor:
        tasks, sources, targets = kernel.shape
        rows, columns = [], [kernel.new_ones(tasks, 1, targets)]
        for _ in range(_STEPS):
            rows.append((targets / sources) / (columns[-1] @ kernel.mT + _LEAST_MARGINAL))
            columns.append(1 / (rows[-1] @ kernel + _LEAST_MARGINAL))
        ctx.save_for_backward(kernel, torch.stack(rows), torch.stack(columns))
        return columns[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        kernel, rows, columns = ctx.saved_tensors
        _, sources, targets = kernel.shape
        left, right = [], []
        for step in reversed(range(_STEPS)):
            grad_column_sums = -gradient * columns[step + 1] ** 2
            grad_row_sums = -(grad_column_sums @ kernel.mT) * rows[step] ** 2 * (sources / targets)
            gradient = grad_row_sums @ kernel
            left += [rows[step], grad_row_sums]
            right += [grad_column_sums, columns[step]]
        return torch.cat(left, dim=1).mT @ torch.cat(right, dim=1)
