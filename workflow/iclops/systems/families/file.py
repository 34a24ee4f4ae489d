from functools import cached_property
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from iclops.common.errors import IclopsError
from iclops.common.paths import MatricesPath, existing
from iclops.common.settings import refuse
from iclops.common.streams import stream
from iclops.systems.family import Systems


class File(Systems):
    """Your own matrices, split once into training and test tasks.

    Training goes round them as often as `train.tasks` needs, with a new prompt each time.
    """

    path: Annotated[str, existing(MatricesPath)]
    """An .npy or .npz stack, a Matrix Market file of matrices one under another, or a folder of
    Matrix Market files."""
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of the matrices kept for testing."""

    @cached_property
    def stack(self) -> np.ndarray:
        return MatricesPath(self.path).read()

    @model_validator(mode="after")
    def _readable(self) -> Self:
        try:
            self.stack  # noqa: B018
        except IclopsError as error:
            refuse(("path", str(error)))
        return self

    @property
    def size(self) -> int:
        return self.stack.shape[1]

    def distinct_training_tasks(self) -> int:
        return max(1, len(self.stack) - max(1, round(self.test_share * len(self.stack))))

    def sample(self, rng: np.random.Generator, count: int, test: bool = False) -> np.ndarray:
        order = stream(0, "split").permutation(len(self.stack))
        held = len(order) - self.distinct_training_tasks()
        chosen = order[:held][:count] if test else np.resize(rng.permutation(order[held:]), count)
        return self.stack[chosen]
