"""Where the files of a named data set come from."""

from collections.abc import Mapping, Sequence
from functools import partial

from iclops.core.paths import DataSetPath
from iclops.io.catalogue import find_local
from iclops.io.download import check_reachable
from iclops.pipeline.config.schema import Study
from iclops.pipeline.plan.step import Step

STEPS = "iclops.transport.steps"
READ_AHEAD = 2 * 10**8
"""The most bytes of a user's file that are checked before the run starts."""


def local_or_download(
    study: Study, path: str | None, name: str, checksums: Mapping[str, str], mirrors: Sequence[str]
) -> tuple[str | None, dict[str, Step]]:
    """The given path or a local copy's. Failing those, a download as the input of its `load`."""
    if path:
        return path, {}
    if local := find_local(name, study.data_dir):
        return DataSetPath(local), {}
    mirrors = study.mirrors.get(name, mirrors)
    download = Step(
        "download",
        "iclops.pipeline.jobs.download",
        {"name": name, "checksums": checksums},
        incidental={"mirrors": mirrors},
        preflight=partial(check_reachable, name, checksums, mirrors),
        code_counts=False,
    )
    return None, {"download": download}
