"""Tasks in the store. They are .npy files, which a training can map without reading them whole."""

from pathlib import Path

import numpy as np

from iclops.operators.tasks import Tasks


def field_files(folder: Path, evolves: bool) -> list[Path]:
    return [folder / f"{name}.npy" for name in (["frames"] if evolves else ["inputs", "outputs"])]


def write_tasks(folder: Path, tasks: Tasks) -> None:
    fields = [tasks.inputs, tasks.outputs] if tasks.frames is None else [tasks.frames]
    for file, array in zip(field_files(folder, tasks.frames is not None), fields, strict=True):
        np.save(file, array)
    np.save(folder / "groups.npy", tasks.groups)


def read_tasks(folder: Path, evolves: bool) -> Tasks:
    fields = [np.asarray(np.load(file, mmap_mode="r")) for file in field_files(folder, evolves)]
    if evolves:
        return Tasks.of_frames(*fields)
    if (groups := folder / "groups.npy").exists():
        return Tasks(fields[0], fields[1], np.load(groups))
    return Tasks.of_pairs(*fields)
