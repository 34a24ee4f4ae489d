"""What a family of transport tasks provides."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny, model_validator

from iclops.core.artefacts import read_array, read_arrays
from iclops.core.errors import IclopsError
from iclops.core.family import Family
from iclops.core.job import Job
from iclops.core.paths import UserPath, name_or_path
from iclops.core.settings import Dimension, refuse
from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.core.weights import Arrays
from iclops.transport.tasks import Pools, Source
from iclops.transport.trials import POINTS, Samples, Trial, Trials

READ_AHEAD = 2 * 10**8
"""The most bytes of a user's file that are checked before the run starts."""


class Given(NamedTuple):
    """What a family's tasks may be made from, besides its settings."""

    folder: Path | None = None
    """That of the step which has read or encoded its files."""
    source: Source | None = None
    """The one source, for a model that is trained to move one."""
    units: Units = Units()
    """Those that a table is scored in."""


class Targets(Family):
    """The `tasks` of a transport experiment.

    A task is a target distribution, and the model learns to map the source distribution onto it.
    """

    package: ClassVar[str] = "iclops.transport.families"
    read_keys: ClassVar[tuple[str, ...]] = ()
    """For a family that reads files: the settings that decide what `_load` stores."""
    grouped_by: ClassVar[str] = ""
    """What its few tasks are, if it has not endlessly many."""
    test_prompts: ClassVar[int | None] = None
    """The default number of test prompts for each of those."""
    _is_data_set: ClassVar[bool] = False

    family: str
    """Where the targets come from: a built-in family, or your own as `file.py:Class`."""
    source: Annotated[str, name_or_path(UserPath, "gaussian", "uniform")] = "gaussian"
    """The distribution that is moved: `gaussian` (standard), `uniform` (on a cube, with unit
    variance), or the path of a table of samples."""
    keep_source: bool = False
    """Whether the model's file holds the rows of a `source` table, so that it can [draw from
    them](transport.md#units-and-sources) anywhere. Whoever gets the file can read them."""
    scale_columns: bool = True
    """Whether each column of a table is [scaled separately](transport.md#units-and-sources). Use
    `false` if the columns have the same units, so that distances stay Euclidean."""
    scored_on: Literal["test", "validation"] = "test"
    """The tasks that models are scored on. `validation` uses other tasks than `test`, or a fifth of
    a data set's training split, for [choosing settings](studies.md#sweep)."""

    @abstractmethod
    def tasks(self, split: str, seed: int, given: Given) -> Trials:
        """The split `tuning` is for the baselines' settings, and `held_out` for unseen classes."""

    @property
    def map_is_known(self) -> bool:
        return False

    def shift_fault(self, tested: "Targets") -> str | None:
        """For a model of one source. One that reads the source takes any shift."""
        if isinstance(tested, PairFamily):
            return f"{tested.family} needs the architecture two_sided"
        if not (isinstance(self, TransportFamily) and isinstance(tested, TransportFamily)):
            return "a data set takes no shifts; see tasks.held_out"
        if (tested.dim, tested.source) != (self.dim, self.source):
            return "a shift must keep the dimension and the source"
        return None

    def _pools(self, seed: int, count: int, size: int, folder: Path | None) -> Pools:
        """The samples of the training tasks, for a model of one source."""
        raise NotImplementedError

    def _download(self) -> tuple[str, dict[str, str]] | None:
        """The name and the checksums of files to find or fetch, if `path` does not give them."""
        return None

    def _load(self, job: Job) -> None:
        """Read the files into the job's folder."""
        raise NotImplementedError

    def _check_files(self) -> None:
        """Read small files now, so that a fault in them stops the run before it starts."""


class TransportFamily(Targets):
    """A distribution over target distributions, each described by a few arrays.

    If `push` is the optimal map, set `optimal = True` to get the metric `l2_uvp`.
    """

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

    def tasks(self, split: str, seed: int, given: Given) -> "FamilyTrials":
        return FamilyTrials(self, given.source or Source(self.dim, self.source), seed, split)

    def _pools(self, seed: int, count: int, size: int, folder: Path | None) -> Pools:
        if folder is None:
            return draw_pools(self, stream(seed, "tasks"), count, size)
        units = Units(**read_arrays(folder, "units"))
        return Pools(read_array(folder, "samples"), read_array(folder, "sizes"), units, True)

    def _checked_push(self, task: Arrays, noise: np.ndarray) -> np.ndarray:
        """The family may be a user's."""
        samples = np.asarray(self.push(task, noise))
        if samples.shape != noise.shape or not np.isfinite(samples).all():
            raise IclopsError(
                f"{self.family}: push must return finite samples of shape {noise.shape}, "
                f"and returned shape {samples.shape}"
            )
        return samples

    def _target_samples(self, task: Arrays, rng: np.random.Generator, count: int) -> np.ndarray:
        return self._checked_push(task, rng.standard_normal((count, self.dim)))


def draw_pools(family: TransportFamily, rng: np.random.Generator, count: int, size: int) -> Pools:
    """Pools in float32, with the units that make them fit it."""
    samples = np.empty((count, size, family.dim))
    for index, task in enumerate([family.draw(rng) for _ in range(count)]):
        samples[index] = family._target_samples(task, rng, size)
    rows = samples.reshape(-1, family.dim)
    units = Units.for_single_precision(rows)
    return Pools(units.standard(rows).astype(np.float32), np.full(count, size), units, True)


@dataclass(frozen=True)
class FamilyTrials:
    family: TransportFamily
    source: Source
    seed: int
    purpose: str = "test"

    def task(self, number: int) -> Arrays:
        return self.family.draw(stream(self.seed, self.purpose, "task", number))

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        for number in range(count):
            task = self.task(number)
            rng = stream(self.seed, self.purpose, "prompt", number, length)
            target, reference, ideal = (
                self.family._target_samples(task, rng, size) for size in (length, POINTS, POINTS)
            )
            source, query = self.source.sample(rng, length), self.source.sample(rng, POINTS)
            truth = self.family._checked_push(task, query) if self.family.map_is_known else None
            yield Trial("all", number, source, target, query, reference, ideal, truth)

    def dimension(self, rng: np.random.Generator) -> int:
        return self.family.dim

    def sample(
        self, task: np.random.Generator, dim: int, rng: np.random.Generator, sizes: tuple[int, int]
    ) -> Samples:
        drawn, source = self.family.draw(task), self.source.sample(rng, sizes[0])
        truth = self.family._checked_push(drawn, source) if self.family.map_is_known else None
        return Samples(source, self.family._target_samples(drawn, rng, sizes[1]), truth)


class PairFamily(Targets):
    """Tasks that differ in their source too, and so need a two-sided model."""

    @model_validator(mode="after")
    def _has_no_one_source(self) -> Self:
        if self.source != "gaussian" or self.keep_source:
            key = "keep_source" if self.keep_source else "source"
            refuse((key, f"each pair of {self.family} has a source of its own; leave this out"))
        return self


AnyTargets = Annotated[SerializeAsAny[Targets], BeforeValidator(Targets.resolve)]
