"""Read a data set into its two splits."""

from pathlib import Path

from iclops.files.datasets import read
from iclops.files.splits import for_tuning
from iclops.pipeline.kinds.transport.steps.data_files import write_data
from iclops.pipeline.steps.job import Job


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
