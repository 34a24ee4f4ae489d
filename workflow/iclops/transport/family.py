"""What a family of transport tasks provides."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, model_validator

from iclops.core.components import Component
from iclops.core.paths import UserPath, name_or_path
from iclops.core.settings import Dimension, refuse
from iclops.core.weights import Arrays

BUILT_IN_SOURCES = ("gaussian", "uniform")


class Targets(Component):
    """The `tasks` of a transport experiment.

    A task is a target distribution, and the model learns to map the source distribution onto it.
    """

    package: ClassVar[str] = "iclops.transport.families"
    tag: ClassVar[str] = "family"

    family: str
    """Where the targets come from: a built-in family, or your own as `file.py:Class`."""
    source: Annotated[str, name_or_path(UserPath, *BUILT_IN_SOURCES)] = "gaussian"
    """The distribution that is moved: `gaussian` (standard), `uniform` (on a cube, with unit
    variance), or the path of a table of samples."""
    keep_source: bool = False
    """Whether the model's file holds the rows of a `source` table, so that it can [draw from
    them](trained-models.md#a-table-as-the-source) anywhere. Whoever gets the file can read them."""
    scale_columns: bool = True
    """Whether each column of a table is [scaled separately](own-problems.md#units). Use `false` if
    the columns have the same units, so that distances stay Euclidean."""
    scored_on: Literal["test", "validation"] = "test"
    """The tasks that models are scored on. `validation` uses other tasks than `test`, or a fifth of
    a data set's training split, for [choosing settings](comparing.md#choosing-settings)."""


class TransportFamily(Targets):
    """A distribution over target distributions, each described by a few arrays."""

    dim: Dimension = 2
    """The dimension of the samples."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Arrays:
        """The parameters of one task."""

    @abstractmethod
    def push(self, task: Arrays, noise: np.ndarray) -> np.ndarray:
        """Turn standard Gaussian samples (count, dim) into samples of the task's target."""

    optimal: ClassVar[bool] = False
    """Whether `push` is the gradient of a convex function, and so the optimal map."""

    @property
    def map_is_known(self) -> bool:
        return self.optimal and self.source == "gaussian"


class PairFamily(Targets):
    """Tasks that differ in their source too, and so need a two-sided model."""

    @model_validator(mode="after")
    def _has_no_one_source(self) -> Self:
        if self.source != "gaussian" or self.keep_source:
            key = "keep_source" if self.keep_source else "source"
            refuse((key, f"each pair of {self.family} has a source of its own; leave this out"))
        return self

    @property
    def map_is_known(self) -> bool:
        return False


AnyTargets = Annotated[SerializeAsAny[Targets], BeforeValidator(Targets.resolve)]
