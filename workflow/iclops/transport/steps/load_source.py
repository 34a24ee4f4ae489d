"""Read a user's table of source samples."""

from pathlib import Path

from iclops.core.artefacts import read_array, write_arrays
from iclops.core.job import Job
from iclops.io.tables import read_source
from iclops.transport.data_files import read_columns, write_columns


def run(job: Job, path: Path, dim: int | None) -> None:
    """Without a `dim`, the table has the columns of the targets in the input `data`."""
    if dim is None:
        data = job.inputs["data"]
        rows = read_source(path, read_array(data, "x_test").shape[1], read_columns(data))
    else:
        rows = read_source(path, dim, None)
    write_arrays(job.out, {"samples": rows.values})
    write_columns(job.out, rows.names)
