"""A fixed number of Sinkhorn steps, with their exact gradient."""

from typing import Any

import torch
from torch import Tensor

_STEPS = 16
_LEAST_LOAD = 1e-6  # a point that the other side hardly reaches keeps a finite scale


def balance(kernel: Tensor) -> Tensor:
    """The weights w with which the rows of kernel · w, scaled to sum to 1, load all columns alike.

    The kernel has the shape (tasks, sources, targets), and w has (tasks, 1, targets).
    """
    return _Balance.apply(kernel)


class _Balance(torch.autograd.Function):
    """Autograd would form a matrix for each step's gradient. This sums them in one product."""

    @staticmethod
    def forward(ctx: Any, kernel: Tensor) -> Tensor:
        tasks, sources, targets = kernel.shape
        rows, columns = [], [kernel.new_ones(tasks, 1, targets)]
        for _ in range(_STEPS):
            rows.append((targets / sources) / (columns[-1] @ kernel.mT + _LEAST_LOAD))
            columns.append(1 / (rows[-1] @ kernel + _LEAST_LOAD))
        ctx.save_for_backward(kernel, torch.stack(rows), torch.stack(columns))
        return columns[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        kernel, rows, columns = ctx.saved_tensors
        _, sources, targets = kernel.shape
        left, right = [], []
        for step in reversed(range(_STEPS)):
            of_column_loads = -gradient * columns[step + 1] ** 2
            of_row_loads = -(of_column_loads @ kernel.mT) * rows[step] ** 2 * (sources / targets)
            gradient = of_row_loads @ kernel
            left += [rows[step], of_row_loads]
            right += [of_column_loads, columns[step]]
        return torch.cat(left, dim=1).mT @ torch.cat(right, dim=1)
