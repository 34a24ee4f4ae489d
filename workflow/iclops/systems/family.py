"""What a family of linear systems Ay = x provides."""

import logging
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.arrays import invert
from iclops.core.errors import IclopsError
from iclops.core.family import Family
from iclops.core.settings import Dimension
from iclops.core.streams import stream
from iclops.core.weights import Arrays

log = logging.getLogger(__name__)

_FEWEST_COMPILED = 2**18  # entries; fewer would not repay the start of numba
_LARGEST_COMPILED = 64


def task_stream(split: str, seed: int) -> np.random.Generator:
    return stream(seed, "tasks" if split == "train" else f"{split} tasks")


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


class Systems(Family):
    """The `tasks` of a systems experiment. A task is the d × d matrix A of a system Ay = x."""

    package: ClassVar[str] = "iclops.systems.families"
    norm: ClassVar[str] = "l2"

    family: str
    """The distribution of the matrices: a built-in family, or your own as `file.py:Class`."""
    scored_on: Literal["test", "validation"] = "test"
    """The tasks that models are scored on. `validation` uses other tasks and prompts than `test`,
    for [choosing settings](studies.md#sweep)."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of unknowns."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Matrices A of shape (count, size, size)."""

    def tasks(
        self, split: str, seed: int, count: int, trained: "Systems | None" = None
    ) -> np.ndarray:
        """Up to `count` solution operators G = A⁻¹, in the coordinates of the `trained` family."""
        scored = split != "train"
        # Training tasks are many, and float32 is enough for them.
        shape = count, self._output_size, self.size
        operators = np.empty(shape, np.float64 if scored else np.float32)
        done = 0
        for matrices in self._blocks(task_stream(split, seed), count, scored):
            operators[done : done + len(matrices)] = self._operators(matrices, done)
            done += len(matrices)
            log.info("%d of %d tasks", done, count)
        return operators[:done]

    def shift_fault(self, tested: "Systems") -> str | None:
        if tested.size != self.size:
            return f"{tested.size} unknowns, but the model trains on {self.size}"
        if tested._output_size != self._output_size:
            return f"{tested._output_size} outputs, but the model trains on {self._output_size}"
        if tested.norm != self.norm:
            return "a shift cannot pass between matrices and a PDE"
        return None

    @property
    def _output_size(self) -> int:
        return self.size

    def _operators(self, matrices: np.ndarray, before: int = 0) -> np.ndarray:
        """The maps from x to y of these samples, which follow so many others."""
        return inverses(matrices, self.family, before)

    def _scored_sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """The matrices that models are scored on."""
        return self.sample(rng, count)

    def _blocks(self, rng: np.random.Generator, count: int, test: bool) -> Iterator[np.ndarray]:
        """The matrices to train or to score on, a few at a time and in float64."""
        matrices = self._scored_sample(rng, count) if test else self.sample(rng, count)
        for start in range(0, len(matrices), self._block_size):
            yield matrices[start : start + self._block_size].astype(np.float64, copy=False)

    @property
    def _block_size(self) -> int:
        return max(1, 2**22 // (self.size * self._output_size))

    def _in_basis(self, folder: Path | None) -> Self:
        """The same family, in the eigenfunctions that the step `reduce` has stored, if any."""
        return self

    @property
    def _is_quick(self) -> bool:
        """Whether a small task takes some microseconds to draw, so that none need be stored."""
        return False

    def _for_model_file(self) -> tuple[Arrays, dict[str, Any]]:
        """The arrays and the settings that a model of these tasks keeps."""
        return {}, {}

    def distinct_training_tasks(self) -> int | None:
        """How many different matrices there are to train on, if that is finite."""
        return None

    def gram(self) -> np.ndarray:
        """The matrix of the norm that errors are measured in."""
        return np.eye(self._output_size)

    def mass(self) -> np.ndarray:
        """The covariance of a white-noise right-hand side."""
        return np.eye(self.size)


class SystemFamily(Systems):
    """A distribution over invertible matrices."""

    dim: Dimension = 10
    """The size d of the d × d matrices."""

    @abstractmethod
    def matrix(self, rng: np.random.Generator) -> np.ndarray:
        """One matrix A of shape (dim, dim)."""

    @property
    def size(self) -> int:
        return self.dim

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        matrices = np.empty((count, self._output_size, self.dim))
        for index in range(count):
            matrix = np.asarray(self.matrix(rng))
            if matrix.shape != matrices.shape[1:] or matrix.dtype.kind not in "iuf":
                raise IclopsError(
                    f"{self.family}: expected a real matrix of shape {matrices.shape[1:]}, "
                    f"got {matrix.dtype} of shape {matrix.shape}"
                )
            matrices[index] = matrix
        return matrices


class MapFamily(SystemFamily):
    """A distribution over linear maps y = Wx, which need not be square or invertible."""

    dim: Dimension = 10
    """The number d of inputs."""
    outputs: Dimension | None = None
    """The number k of outputs. By default it is `dim`."""

    @abstractmethod
    def matrix(self, rng: np.random.Generator) -> np.ndarray:
        """One matrix W of shape (outputs, dim)."""

    @property
    def _output_size(self) -> int:
        return self.outputs or self.dim

    def _operators(self, matrices: np.ndarray, before: int = 0) -> np.ndarray:
        for task in np.flatnonzero(~np.isfinite(matrices).all(axis=(1, 2))):
            raise IclopsError(f"{self.family}: matrix {before + task + 1} is not finite")
        return matrices


class DrawnAtOnce:
    """For a built-in family whose `sample` draws all its matrices in a few calls of NumPy."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray: ...

    def matrix(self, rng: np.random.Generator) -> np.ndarray:
        return self.sample(rng, 1)[0]

    @property
    def _is_quick(self) -> bool:
        return True


AnySystems = Annotated[SerializeAsAny[Systems], BeforeValidator(Systems.resolve)]
