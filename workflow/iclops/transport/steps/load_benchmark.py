"""Turn one dimension of the Wasserstein-2 benchmark into plain arrays."""

from pathlib import Path

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.core.weights import prefixed
from iclops.io.w2_benchmark import read_potentials


def run(job: Job, path: Path | None, dim: int) -> None:
    write_arrays(job.out, prefixed("pairs", read_potentials(path or job.inputs["download"], dim)))
