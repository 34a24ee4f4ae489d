"""Read a user's table of source samples."""

from pathlib import Path

from iclops.files.tables import read_numbers
from iclops.pipeline.steps.artefacts import read_array, write_arrays
from iclops.pipeline.steps.job import Job


def run(job: Job, path: Path, dim: int | None) -> None:
    """Without a `dim`, the table has as many columns as the targets in the input `data`."""
    columns = dim or read_array(job.inputs["data"], "x_test").shape[1]
    write_arrays(job.out, {"samples": read_numbers(path, columns)})
