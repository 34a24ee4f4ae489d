"""A ReLU network of one hidden layer on very many points of few coordinates, compiled by numba.

Torch would write every hidden unit of every point to memory, several times. Here one unit of a few
hundred points stays in the cache. Every array's first axis has the members of a stack.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from iclops.core.compiling import compiled

_TILE = 512
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}}
_ARRAY = "float32[:, :, ::1]"


class Pointwise(torch.autograd.Function):
    """outer · relu(inner · columns + bias), which is differentiable in the three weights."""

    @staticmethod
    def forward(ctx: Any, columns: Tensor, inner: Tensor, bias: Tensor, outer: Tensor) -> Tensor:
        ctx.arrays = [each.detach().contiguous().numpy() for each in (columns, inner, bias, outer)]
        return torch.from_numpy(_forward(*ctx.arrays))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        found = [np.zeros_like(each) for each in ctx.arrays[1:]]
        _backward(*ctx.arrays, gradient.contiguous().numpy(), *found)
        return None, *map(torch.from_numpy, found)


@compiled(inline="always", **_OPTIONS)
def _combine(row: np.ndarray, start: float, weights: np.ndarray, rows: np.ndarray, at: int) -> None:
    """row = start + weights · rows, for the points from `at` on."""
    for j in range(len(row)):
        row[j] = start
    for axis in range(len(rows)):
        weight, values = weights[axis], rows[axis, at:]
        for j in range(len(row)):
            row[j] += weight * values[j]


@compiled(f"{_ARRAY}({', '.join([_ARRAY] * 4)})", **_OPTIONS)
def _forward(x: np.ndarray, inner: np.ndarray, bias: np.ndarray, outer: np.ndarray) -> np.ndarray:
    found, (members, dim, count) = np.zeros_like(x), x.shape
    for member in range(members):
        for at in range(0, count, _TILE):
            hidden = np.empty(min(_TILE, count - at), np.float32)
            for unit in range(inner.shape[1]):
                _combine(hidden, bias[member, unit, 0], inner[member, unit], x[member], at)
                for axis in range(dim):
                    weight, out = outer[member, axis, unit], found[member, axis, at:]
                    for j in range(len(hidden)):
                        out[j] += weight * max(hidden[j], np.float32(0))
    return found


@compiled(f"void({', '.join([_ARRAY] * 8)})", **_OPTIONS)
def _backward(
    x: np.ndarray,
    inner: np.ndarray,
    bias: np.ndarray,
    outer: np.ndarray,
    gradient: np.ndarray,
    of_inner: np.ndarray,
    of_bias: np.ndarray,
    of_outer: np.ndarray,
) -> None:
    (members, dim, count), zero = x.shape, np.float32(0)
    for member in range(members):
        for at in range(0, count, _TILE):
            size = min(_TILE, count - at)
            hidden, of_hidden = np.empty(size, np.float32), np.empty(size, np.float32)
            for unit in range(inner.shape[1]):
                _combine(hidden, bias[member, unit, 0], inner[member, unit], x[member], at)
                _combine(of_hidden, zero, outer[member, :, unit], gradient[member], at)
                total = zero
                for j in range(size):
                    of_hidden[j] *= np.float32(hidden[j] > 0)
                    total += of_hidden[j]
                of_bias[member, unit, 0] += total
                for axis in range(dim):
                    given, back = x[member, axis, at:], gradient[member, axis, at:]
                    first = second = zero
                    for j in range(size):
                        first += of_hidden[j] * given[j]
                        second += back[j] * max(hidden[j], zero)
                    of_inner[member, unit, axis] += first
                    of_outer[member, axis, unit] += second
