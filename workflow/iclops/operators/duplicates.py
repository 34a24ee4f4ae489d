"""Find test tasks that are training tasks too, by their values.

Tasks are compared pair by pair, which also finds a trajectory that is cut from another.
"""

from functools import cache

import numpy as np

from iclops.core.streams import stream


def signature(fields: list[np.ndarray]) -> np.ndarray:
    """A hash of each pair of one task, given as its frames or as its inputs and outputs in float32.

    It is 0 for a pair that many tasks may share: one that changes nothing, or has a constant side.
    """
    hashes = [_hashes(field.reshape(len(field), -1)) for field in fields]
    inputs, outputs = (hashes[0][:-1], hashes[0][1:]) if len(fields) == 1 else hashes
    is_telling = (inputs != outputs) & (inputs != 0) & (outputs != 0)
    return np.where(is_telling, inputs * np.uint64(0x9E3779B97F4A7C15) + outputs, np.uint64(0))


def _hashes(functions: np.ndarray) -> np.ndarray:
    bits = (functions + np.float32(0)).view(np.uint32)  # the sum makes −0 into 0
    hashes = np.einsum("ij,j->i", bits, _multipliers(bits.shape[1]), dtype=np.uint64)
    return np.where((functions != functions[:, :1]).any(axis=1), hashes, np.uint64(0))


@cache
def _multipliers(count: int) -> np.ndarray:
    return stream(0, "hash").integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def first_shared(tested: np.ndarray, trained: np.ndarray) -> tuple[int, int] | None:
    """A test task and a training task that have two pairs in common, or all of the test task's.

    Both arguments have the signature of one task in each row.
    """
    known = np.isin(tested, trained) & (tested != 0)
    for task in np.flatnonzero(known.any(axis=1)):
        pairs = np.unique(tested[task][tested[task] != 0])
        shared = np.unique(tested[task][known[task]])
        if len(shared) >= min(2, len(pairs)):
            counts = sum((trained == pair).any(axis=1) for pair in shared)
            if np.max(counts) >= min(2, len(pairs)):
                return int(task), int(np.argmax(counts))
    return None
