"""Make the files' times tell Snakemake what the plan knows.

A readable file has no hash in its path, so Snakemake could not tell that it is stale. Each
publishing rule therefore has one more input, a **stamp**, which is newer than the outputs exactly
when they are stale. This needs nothing from `.snakemake/`.
"""

import os
import time
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from iclops.core.atomic import write_file
from iclops.pipeline import store
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.publish.outputs import Outputs

_LONG_AGO = 86_400


def set_stamp(outputs: Outputs, stale: bool) -> None:
    path = store.stamp_path(outputs.address)
    if stale or not path.exists():
        # Snakemake overlooks a newer input whose content is the same.
        write_file(path, f"{time.time_ns()}\n")
    if stale:
        # Snakemake goes by the oldest output. A copy from another machine may lie in the future.
        written, output = path.stat().st_mtime, Path(outputs.main_file)
        if output.exists() and output.stat().st_mtime >= written:
            os.utime(output, (written - 1, written - 1))
    elif path.stat().st_mtime != _LONG_AGO:
        os.utime(path, (_LONG_AGO, _LONG_AGO))


def order_times(state: CacheState, current: Collection[Outputs]) -> None:
    """Set a sound step's time back if it is later than that of something made from it.

    Snakemake would compute that again. Times get out of order when the results are copied, or when
    one experiment repeats a step that another shares, with the same outcome.
    """
    now = time.time_ns()
    latest: dict[str, int] = defaultdict(lambda: now)
    for outputs in current:
        published = _oldest(Path(outputs.folder), store.read_json(Path(outputs.record))["files"])
        for source in outputs.sources:
            latest[source] = min(latest[source], published)
    for address, sources in reversed(state.sources.items()):
        if address in state.pending:
            continue
        made = latest[address]
        if address in state.manifests:
            if store.manifest_path(address).stat().st_mtime_ns > made:
                os.utime(store.manifest_path(address), ns=(made, made))
            files = [store.MANIFEST, *state.manifests[address]["files"]]
            made = _oldest(store.folder(address), files)
        for source in sources:
            latest[source] = min(latest[source], made)


def _oldest(folder: Path, names: Collection[str]) -> int:
    return min((folder / name).stat().st_mtime_ns for name in names)
