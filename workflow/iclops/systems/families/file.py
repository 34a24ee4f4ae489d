from functools import cached_property
from hashlib import sha256
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, log
from iclops.core.paths import MatricesPath, existing
from iclops.core.settings import refuse
from iclops.core.streams import stream
from iclops.systems.family import Systems


class File(Systems):
    """Your own matrices, which are split once into training and test tasks.

    If `train.tasks` exceeds the number of training matrices, they are reused with new prompts.
    """

    sentence = "A is a matrix from {path}, of which a share of {test_share} is kept for testing"

    path: Annotated[str, existing(MatricesPath)]
    """The matrices: an .npy or .npz file with a stack of them, a Matrix Market file with one below
    another, or a folder of Matrix Market files."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the matrices that is kept for testing."""

    @cached_property
    def stack(self) -> np.ndarray:
        """A matrix that the file repeats counts once, or it could be tested on after training."""
        stack = MatricesPath(self.path).read()
        firsts: dict[bytes, int] = {}
        for number, matrix in enumerate(stack):
            firsts.setdefault(sha256((matrix + 0.0).tobytes()).digest(), number)
        if repeats := len(stack) - len(firsts):
            log.info("%s: passed over %s", self.path, counted(repeats, "repeat"))
        return stack[list(firsts.values())] if repeats else stack

    @model_validator(mode="after")
    def _readable(self) -> Self:
        try:
            self.stack  # noqa: B018
        except IclopsError as error:
            refuse(("path", str(error)))
        if len(self.stack) < 2:
            refuse(("path", "it needs two different matrices, one to train on and one to test on"))
        if not self.distinct_training_tasks():
            refuse(("scored_on", "validation needs at least two matrices besides the test's"))
        return self

    @property
    def size(self) -> int:
        return self.stack.shape[1]

    def distinct_training_tasks(self) -> int:
        return len(self._split()[2])

    def sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        _, _, training = self._split()
        return self.stack[np.resize(rng.permutation(training), count)]

    def shift_fault(self, tested: Systems) -> str | None:
        if (fault := super().shift_fault(tested)) or not isinstance(tested, File):
            return fault
        if tested.test_share > self.test_share:
            return "a larger test_share would test on training matrices"
        if tested.test_share != self.test_share and self.scored_on == "validation":
            return "another test_share would validate on test matrices"
        return None

    def _scored_sample(self, rng: np.random.Generator, count: int) -> np.ndarray:
        tested, validation, _ = self._split()
        return self.stack[(tested if self.scored_on == "test" else validation)[:count]]

    def _split(self) -> list[np.ndarray]:
        """The numbers of the test, validation and training matrices."""
        total = len(self.stack)
        tested = min(total - 1, max(1, round(self.test_share * total)))
        validation = max(1, round((total - tested) / 5)) if self.scored_on == "validation" else 0
        return np.split(stream(0, "split").permutation(total), [tested, tested + validation])
