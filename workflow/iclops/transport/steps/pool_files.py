"""The training tasks of a transport model, from a synthetic family or from a data set."""

from pathlib import Path

import numpy as np

from iclops.core.artefacts import read_array, read_arrays
from iclops.core.dataset import class_indices
from iclops.core.units import Units
from iclops.transport.data_files import read_data
from iclops.transport.tasks import Pools


def class_pools(samples: np.ndarray, labels: np.ndarray) -> Pools:
    return Pools(samples[np.argsort(labels, kind="stable")], np.bincount(labels))


def training_pools(folder: Path, held_out: list[str] | None) -> Pools:
    """`held_out` is None for a synthetic family."""
    if held_out is None:
        units = Units(**read_arrays(folder, "units"))
        return Pools(read_array(folder, "samples"), read_array(folder, "sizes"), units)
    data = read_data(folder)
    data.check_encoding(None)
    pools, unseen = class_pools(data.x_train, data.y_train), class_indices(held_out, data.classes)
    return Pools.of([pools[index] for index in range(len(pools)) if index not in unseen])


def standardised(table: Pools, by_column: bool) -> Pools:
    units = Units.of_table([table[index] for index in range(len(table))], by_column)
    return Pools(units.standard(table.samples).astype(np.float32), table.sizes, units)
