"""Loops over all pairs of points of two samples, compiled by numba for a CPU.

The points are float32, with one coordinate a row: (dim, count). One row of distances at a time
stays in the cache. With their types given, the functions are loaded on import, and so once for all
the jobs of a run.
"""

import math

import numpy as np
from numba import float32, int32

from iclops.core.compiling import compiled

KERNELS = 5

_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}}
_POINTS = "float32[:, ::1]"
_FARTHEST = np.float32(30 * math.log(2))
_FLOOR = np.float32(1e-18)  # keeps the narrow kernels from becoming subnormal, which is slow
# The Taylor series of 2^x, which is exact to float32 for |x| ≤ ½.
_SERIES = tuple(np.float32(math.log(2) ** k / math.factorial(k)) for k in range(7, -1, -1))


@compiled(inline="always", **_OPTIONS)
def _fill_squares(row: np.ndarray, x: np.ndarray, i: int, y: np.ndarray) -> None:
    """The squared distances from point i of x to the first len(row) points of y."""
    for j in range(len(row)):
        row[j] = 0
    for axis in range(len(x)):
        ours, theirs = x[axis, i], y[axis]
        for j in range(len(row)):
            row[j] += (ours - theirs[j]) * (ours - theirs[j])


@compiled(inline="always", **_OPTIONS)
def _exp_minus(square: float) -> float:
    """exp(−square), but at least 2⁻³⁰. A CPU can do this on vectors, unlike `math.exp`."""
    exponent = float32(-30) if square > _FARTHEST else square * float32(-1 / math.log(2))
    whole, power = np.rint(exponent), float32(0)
    for term in _SERIES:
        power = power * (exponent - whole) + term
    return power * np.int32(int32(int32(whole) + 127) << 23).view(np.float32)


@compiled(f"float64({_POINTS}, {_POINTS}, float64, boolean)", **_OPTIONS)
def kernel_sum(x: np.ndarray, y: np.ndarray, width: float, same: bool) -> float:
    """Σᵢⱼ k(xᵢ, yⱼ) for the kernel of `mmd.py`, whose widest part has this width.

    If x and y are the `same` sample, the sum is over i ≠ j.
    """
    rate, total = float32(1 / width), 0.0
    buffer = np.empty(y.shape[1], np.float32)
    for i in range(x.shape[1]):
        row, summed = buffer[: i if same else len(buffer)], float32(0)
        _fill_squares(row, x, i, y)
        for j in range(len(row)):
            kernel = _exp_minus(rate * row[j])
            for _ in range(KERNELS):
                summed += kernel
                kernel = kernel * kernel + _FLOOR
        total += summed
    return total / KERNELS * (2 if same else 1)


@compiled(f"float64({_POINTS}, {_POINTS}, {_POINTS})", **_OPTIONS)
def kernel_sum_with_gradient(x: np.ndarray, y: np.ndarray, gradient: np.ndarray) -> float:
    """`kernel_sum` at the width 1. `gradient` receives half of its gradient in each xᵢ."""
    total, row = 0.0, np.empty(y.shape[1], np.float32)
    for i in range(x.shape[1]):
        summed = float32(0)
        _fill_squares(row, x, i, y)
        for j in range(len(row)):
            kernel, derivative = _exp_minus(row[j]), float32(0)
            for level in range(KERNELS):
                summed += kernel
                derivative += float32(1 << level) * kernel
                kernel = kernel * kernel + _FLOOR
            row[j] = derivative
        total += summed
        for axis in range(len(x)):
            ours, theirs, component = x[axis, i], y[axis], float32(0)
            for j in range(len(row)):
                component += row[j] * (theirs[j] - ours)
            gradient[axis, i] = component / KERNELS
    return total / KERNELS


@compiled(f"float64[:, ::1]({_POINTS}, {_POINTS}, float64)", **_OPTIONS)
def gaussian_kernel(x: np.ndarray, y: np.ndarray, gamma: float) -> np.ndarray:
    """The matrix exp(−γ ‖xᵢ − yⱼ‖²)."""
    matrix, row = np.empty((x.shape[1], y.shape[1])), np.empty(y.shape[1], np.float32)
    for i in range(len(matrix)):
        _fill_squares(row, x, i, y)
        for j in range(len(row)):
            matrix[i, j] = _exp_minus(float32(gamma) * row[j])
    return matrix


@compiled(f"float64[::1]({_POINTS}, {_POINTS})", **_OPTIONS)
def to_nearest(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The distance from each point of x to the nearest point of y."""
    nearest, row = np.empty(x.shape[1]), np.empty(y.shape[1], np.float32)
    # Numbers that are not negative have the order of their bits, whose minimum vectorises.
    bits = row.view(np.int32)
    for i in range(len(nearest)):
        _fill_squares(row, x, i, y)
        least = bits[0]
        for j in range(len(bits)):
            least = min(least, bits[j])
        nearest[i] = math.sqrt(np.int32(least).view(np.float32))
    return nearest
