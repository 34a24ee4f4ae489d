"""Draw sets of matrices, and keep their inverses."""

import numpy as np

from iclops.common.arrays import invert
from iclops.common.streams import stream
from iclops.pipeline.steps.artefacts import write_arrays
from iclops.pipeline.steps.job import Job
from iclops.systems.family import AnySystems


def run(job: Job, families: list[AnySystems], count: int, seed: int, test: bool) -> None:
    for index, family in enumerate(families):
        if test:
            matrices = family._scored_sample(stream(seed, f"{family.scored_on} tasks"), count)
        else:
            matrices = family.sample(stream(seed, "tasks"), count, False)
        # Training tasks are many, and float32 is enough for them.
        precision = np.float64 if test else np.float32
        operators = invert(matrices.astype(np.float64, copy=False), family.family).astype(precision)
        write_arrays(job.out, {f"operators.{index}": operators})
