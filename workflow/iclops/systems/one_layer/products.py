"""Many small matrices, each times its own vector, compiled by numba.

NumPy calls BLAS once for each matrix, which takes up to twice as long as reading them all.
"""

import numpy as np

from iclops.core.compiling import compiled

_TYPES = "float32[:, ::1](float32[:, :, ::1], float32[:, ::1])"
_OPTIONS = {"fastmath": {"contract", "reassoc", "nsz"}}


@compiled(_TYPES, **_OPTIONS)
def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    count, rows, size = matrices.shape
    found = np.empty((count, rows), np.float32)
    for task in range(count):
        for i in range(rows):
            total = np.float32(0)
            for j in range(size):
                total += matrices[task, i, j] * vectors[task, j]
            found[task, i] = total
    return found


@compiled(_TYPES, **_OPTIONS)
def transposed_times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    count, rows, size = matrices.shape
    found = np.zeros((count, size), np.float32)
    for task in range(count):
        for i in range(rows):
            entry = vectors[task, i]
            for j in range(size):
                found[task, j] += matrices[task, i, j] * entry
    return found
