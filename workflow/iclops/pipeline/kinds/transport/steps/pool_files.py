"""The training tasks of a transport model, from a synthetic family or from a data set."""

from pathlib import Path

import numpy as np

from iclops.common.dataset import class_indices
from iclops.pipeline.kinds.transport.steps.data_files import read_data
from iclops.pipeline.steps.artefacts import read_array
from iclops.transport.tasks import Pools


def class_pools(samples: np.ndarray, labels: np.ndarray) -> Pools:
    return Pools(samples[np.argsort(labels, kind="stable")], np.bincount(labels))


def training_pools(folder: Path, held_out: list[str] | None) -> Pools:
    """`held_out` is None for a synthetic family."""
    if held_out is None:
        return Pools(read_array(folder, "samples"), read_array(folder, "sizes"))
    data = read_data(folder)
    data.check_encoding(None)
    pools, unseen = class_pools(data.x_train, data.y_train), class_indices(held_out, data.classes)
    return Pools.of([pools[index] for index in range(len(pools)) if index not in unseen])
