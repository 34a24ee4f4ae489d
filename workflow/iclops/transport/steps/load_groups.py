"""Read a user's samples in groups."""

import json
from pathlib import Path

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.core.weights import prefixed
from iclops.io.groups import read_groups
from iclops.transport.data_files import write_columns


def run(
    job: Job, path: Path, group_column: str, label_column: str | None, feature_columns: list[str]
) -> None:
    rows = read_groups(path, group_column, label_column, feature_columns)
    arrays = {"values": rows.values, "groups": rows.groups}
    if rows.labels is not None:
        arrays["labels"] = rows.labels
    write_arrays(job.out, prefixed("pairs", arrays))
    (job.out / "groups.json").write_text(json.dumps(rows.names))
    write_columns(job.out, rows.columns)
