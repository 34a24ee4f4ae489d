"""Turn one dimension of the Wasserstein-2 benchmark into plain arrays."""

from pathlib import Path

from iclops.common.weights import prefixed
from iclops.files.w2_benchmark import read_potentials
from iclops.pipeline.steps.artefacts import write_arrays
from iclops.pipeline.steps.job import Job


def run(job: Job, path: Path | None, dim: int) -> None:
    write_arrays(job.out, prefixed("pairs", read_potentials(path or job.inputs["download"], dim)))
