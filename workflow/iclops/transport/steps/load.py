"""Read a family's files, or a table of source samples."""

from pathlib import Path

from iclops.core.artefacts import read_array, write_arrays
from iclops.core.job import Job
from iclops.io.tables import read_source
from iclops.transport.data_files import read_columns, write_columns
from iclops.transport.family import AnyTargets


def run(
    job: Job, family: AnyTargets | None = None, source: Path | None = None, dim: int | None = None
) -> None:
    """Without a `dim`, a source has the columns of the targets in the input `data`."""
    if family:
        family._load(job)
    if source:
        data = job.inputs.get("data")
        width = read_array(data, "x_test").shape[1] if data else dim
        assert width is not None
        rows = read_source(source, width, read_columns(data) if data else None)
        write_arrays(job.out, {"samples": rows.values})
        write_columns(job.out, rows.names)
