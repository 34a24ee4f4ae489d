"""Invert many small, symmetric, positive definite matrices at once, compiled by numba.

LAPACK spends most of its time on a small matrix between the arithmetic. Here the same entry of
several matrices lies side by side in **lanes**, so that each operation fills the CPU's vectors.
The method is Gauss and Jordan's on the lower triangle, which such matrices allow without pivoting.
"""

import numpy as np

from iclops.core.compiling import compiled

_LANES = 64
_ASYMMETRY = 1e-14  # of the diagonal's size, which is what rounding leaves
_LEAST_PIVOT = 1e-9  # of its diagonal entry; worse matrices get the checks of `invert`

_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy"}


def definite_inverses(matrices: np.ndarray) -> np.ndarray | None:
    """The inverses of a stack (count, d, d), or None if any matrix is of another sort."""
    inverses = np.empty(matrices.shape)
    return inverses if _invert(np.ascontiguousarray(matrices, np.float64), inverses) else None


@compiled(**_OPTIONS)
def _sweep(work: np.ndarray) -> bool:
    """Turn the lower triangles in `work`, of shape (d, d, lanes), into those of −A⁻¹."""
    size = len(work)
    shape = size, _LANES
    column, scaled, least = np.empty(shape), np.empty(shape), np.empty(shape)
    for k in range(size):
        for lane in range(_LANES):
            least[k, lane] = _LEAST_PIVOT * work[k, k, lane]
    for k in range(size):
        for lane in range(_LANES):
            if not 0 < least[k, lane] < work[k, k, lane]:
                return False
            work[k, k, lane] = 1 / work[k, k, lane]
        for i in range(size):
            for lane in range(_LANES):
                column[i, lane] = work[max(i, k), min(i, k), lane]
                scaled[i, lane] = column[i, lane] * work[k, k, lane]
        for i in range(size):
            for j in range(i + 1):
                for lane in range(_LANES):
                    work[i, j, lane] -= scaled[i, lane] * column[j, lane]
        for lane in range(_LANES):
            scaled[k, lane] = -column[k, lane]
        for i in range(size):
            for lane in range(_LANES):
                work[max(i, k), min(i, k), lane] = scaled[i, lane]
    return True


# With its types given, it is loaded on import, and so once for all the jobs of a run.
@compiled("boolean(float64[:, :, ::1], float64[:, :, ::1])", **_OPTIONS)
def _invert(matrices: np.ndarray, inverses: np.ndarray) -> bool:
    count, size, _ = matrices.shape
    work = np.empty((size, size, _LANES))
    for first in range(0, count, _LANES):
        for lane in range(_LANES):
            matrix = matrices[min(first + lane, count - 1)]
            for i in range(size):
                for j in range(i + 1):
                    work[i, j, lane] = matrix[i, j]
                    gap = matrix[i, j] - matrix[j, i]
                    if not gap**2 <= _ASYMMETRY**2 * matrix[i, i] * matrix[j, j]:
                        return False
        if not _sweep(work):
            return False
        for lane in range(min(_LANES, count - first)):
            inverse = inverses[first + lane]
            for i in range(size):
                for j in range(i + 1):
                    inverse[i, j] = inverse[j, i] = -work[i, j, lane]
    return True
