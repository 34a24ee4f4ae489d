"""Copy the training, validation or test tasks of a recording to the store, one at a time."""

import numpy as np
from numpy.lib.format import open_memmap

from iclops.operators.families.recorded import Recorded
from iclops.pipeline.kinds.operators.steps.task_files import field_files
from iclops.pipeline.steps.job import Job


def run(job: Job, family: Recorded, count: int, split: str) -> None:
    layout, numbers = family.layout, family.numbers(split)[:count]
    shapes = layout.input_shape, layout.output_shape
    files = list(zip(field_files(job.out, layout.evolves), shapes, strict=False))
    for file, shape in files:
        open_memmap(file, "w+", np.float32, (count, family.recording.length, *shape))
    job.scratch.mkdir(parents=True, exist_ok=True)
    # The file is read in its own order, and the tasks are stored in the split's random one.
    tasks = family.recording.read(sorted(numbers), job.scratch)
    for place, fields in zip(np.argsort(numbers), tasks, strict=True):
        for (file, shape), values in zip(files, fields, strict=True):
            # A map that stayed open would keep every page that it wrote in this job's memory.
            np.load(file, mmap_mode="r+")[place] = values.reshape(-1, *shape)
