"""The sets of tasks that models train and are scored on, as solution operators G = A⁻¹."""

import logging

import numpy as np

from iclops.core.arrays import invert
from iclops.core.streams import stream
from iclops.systems.family import Systems

log = logging.getLogger(__name__)

_FEWEST_COMPILED = 2**18  # entries; fewer would not repay the start of numba
_LARGEST_COMPILED = 64


def task_stream(family: Systems, seed: int, test: bool) -> np.random.Generator:
    return stream(seed, f"{family.scored_on} tasks" if test else "tasks")


def draw_operators(
    family: Systems, trained: Systems, count: int, seed: int, test: bool
) -> np.ndarray:
    """Up to `count` operators of `family`, in the coordinates of the training family."""
    family = family._sharing_basis_with(trained)
    rng, size = task_stream(family, seed, test), family.size
    # Training tasks are many, and float32 is enough for them.
    operators, done = np.empty((count, size, size), np.float64 if test else np.float32), 0
    for matrices in family._blocks(rng, count, test):
        block = inverses(matrices, family.family, done)
        operators[done : done + len(block)] = family._in_coordinates_of(trained, block)
        done += len(block)
        log.info("%d of %d tasks", done, count)
    return operators[:done]


def is_compiled(count: int, size: int) -> bool:
    """Whether `inverses` tries compiled code on so many matrices of this size."""
    return count * size**2 >= _FEWEST_COMPILED and size <= _LARGEST_COMPILED


def inverses(matrices: np.ndarray, where: str, before: int = 0) -> np.ndarray:
    """What `invert` gives, and sooner if the matrices are many, small and positive definite."""
    if is_compiled(*matrices.shape[:2]):
        from iclops.systems.definite_inverse import definite_inverses

        if (found := definite_inverses(matrices)) is not None:
            return found
    return invert(matrices, where, before)
