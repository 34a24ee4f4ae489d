"""Tasks in the store. They are .npy files, which a training can map without reading them whole."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from iclops.core.artefacts import write_arrays
from iclops.operators.batch import KNOWN
from iclops.operators.tasks import Tasks


def value_names(evolves: bool) -> list[str]:
    return ["frames"] if evolves else ["inputs", "outputs"]


def write_tasks(folder: Path, tasks: Tasks) -> None:
    values = [tasks.inputs, tasks.outputs] if tasks.frames is None else [tasks.frames]
    named = dict(zip(value_names(tasks.frames is not None), values, strict=True))
    write_arrays(folder, named | tasks.known | {"groups": tasks.groups})


def read_tasks(folder: Path) -> Tasks:
    found = {file.stem: np.asarray(np.load(file, mmap_mode="r")) for file in folder.glob("*.npy")}
    known = {name: found[name] for name in KNOWN if name in found}
    if "frames" in found:
        return Tasks.of_frames(found["frames"], **known)
    tasks = Tasks.of_pairs(found["inputs"], found["outputs"], **known)
    return replace(tasks, groups=found.get("groups", tasks.groups))
