"""The tasks that a transport model trains on, and that its baselines are fitted to."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.artefacts import read_array
from iclops.core.job import Job
from iclops.core.settings import Settings
from iclops.core.units import Units
from iclops.transport.family import AnyTargets, Given, Targets
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source


class Extent(Settings):
    """The family's training tasks. A synthetic one's are `count` pools of `size` samples."""

    family: AnyTargets
    count: int = 0
    size: int = 0
    one_source: bool = True
    """False for a model that reads the source from its prompt, which needs no pools."""


@dataclass
class FamilyData:
    extent: Extent
    seed: int
    inputs: dict[str, Path]

    @property
    def family(self) -> Targets:
        return self.extent.family

    @cached_property
    def pools(self) -> Pools:
        extent = self.extent
        return self.family._pools(self.seed, extent.count, extent.size, self.inputs.get("tasks"))

    @cached_property
    def units(self) -> Units:
        """A table is trained on and scored in standard units, and anything else in its own."""
        if not self.family._is_data_set or "autoencoder" in self.inputs:
            return Units()
        return Units.of_table(list(self.pools), self.family.scale_columns)

    @property
    def standard_pools(self) -> Pools:
        if not self.family._is_data_set or "autoencoder" in self.inputs:
            return self.pools
        samples = self.units.standard(self.pools.samples).astype(np.float32)
        return Pools(samples, self.pools.sizes, self.units)

    @cached_property
    def source_units(self) -> Units:
        if "source" not in self.inputs:
            return Units()
        return Units.of_table([self._source_rows], self.family.scale_columns)

    @cached_property
    def source(self) -> Source:
        dim = getattr(self.family, "dim", None) or self.pools.samples.shape[1]
        if "source" not in self.inputs:
            return Source(dim, self.family.source)
        return Source(dim, "table", self.source_units.standard(self._source_rows))

    @cached_property
    def _source_rows(self) -> np.ndarray:
        return read_array(self.inputs["source"], "samples")

    def given(self, folder: Path | None) -> Given:
        """For the tasks of this family or of a shift, whose files are in that folder."""
        return Given(folder, self.source, self.units) if self.extent.one_source else Given(folder)

    def tasks(self, split: str) -> Any:
        return self.family.tasks(split, self.seed, self.given(self.inputs.get("tasks")))


@dataclass
class TrainingTasks(FamilyData):
    settings: TransportTraining
    job: Job
