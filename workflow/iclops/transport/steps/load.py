"""Read a data set into its two splits."""

from pathlib import Path

from iclops.core.job import Job
from iclops.io.datasets import read
from iclops.io.splits import for_tuning
from iclops.transport.data_files import write_data


def run(
    job: Job,
    path: Path | None,
    name: str | None,
    class_column: str | None,
    feature_columns: list[str],
    samples: str | None,
    tuning: bool,
) -> None:
    data = read(path or job.inputs.get("download"), name, class_column, feature_columns, samples)
    write_data(job.out, for_tuning(data) if tuning else data)
