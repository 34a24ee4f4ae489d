"""Keep what follows from some data when only the reader of that data has changed.

A load's key covers its reader, and a training's key covers the load's. So an edit to a reader, or a
new version of Pillow, would retrain every model. Instead, planning reads such data once more. If
the result is byte for byte that of the earlier load, the plan goes on using the earlier key.
"""

import filecmp
import os
import shutil
import subprocess
import sys
from dataclasses import replace

from iclops.pipeline import store
from iclops.pipeline.bundle import LAUNCHER
from iclops.pipeline.plan.step import Reading, Step

_settled: dict[str, Step] = {}


def settled(load: Step) -> Step:
    """The load itself, or the same under the key of an earlier one that gave the same data."""
    if load.key not in _settled:
        _settled[load.key] = replace(load, same_as=_earlier_reading(load))
    return _settled[load.key]


def forget() -> None:
    _settled.clear()


def _earlier_reading(load: Step) -> Reading | None:
    memo = store.READINGS / f"{load.key}.json"
    if record := store.read_record(memo):
        return Reading(record["same_as"], store.contents(record))
    stored = {k: a for k, a in store.addresses().items() if store.manifest_path(a).exists()}
    if load.key in stored or any(step.key not in stored for step in load.inputs.values()):
        return None
    loads = {a: store.manifest(a) or {} for a in stored.values() if store.rule_of(a) == "load"}
    earlier = [address for address, record in loads.items() if record.get("origin") == load.origin]
    if not earlier:
        return None
    address = f"{earlier[0].rpartition('-')[0]}-{load.key.partition('/')[2]}"
    if not _read_now(load, address, stored):
        return None  # the run's own job will fail, and say why
    for other in earlier:
        if _hold_the_same(address, other):
            store.write_json(memo, {"same_as": store.key_of(other), "files": loads[other]["files"]})
            shutil.rmtree(store.folder(address))
            return Reading(store.key_of(other), store.contents(loads[other]))
    return None


def _read_now(load: Step, address: str, stored: dict[str, str]) -> bool:
    title = store.title_of(address)
    print(f"iclops: {title}: the reader has changed, so the data is read again", file=sys.stderr)
    spec = load.spec(stored) | {"purpose": "a comparison with the earlier reader"}
    store.write_json(store.spec_path(address), spec)
    command = [sys.executable, "-P", str(LAUNCHER), address, str(os.getpid())]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.run(command, env=one_thread, capture_output=True).returncode == 0


def _hold_the_same(first: str, second: str) -> bool:
    ours, theirs = ((store.manifest(address) or {}).get("files") for address in (first, second))
    if not ours or ours != theirs:
        return False
    # A damaged file of the earlier load is no evidence against it, and is rebuilt when needed.
    if store.damage(second, thorough=True):
        return True
    folders = store.folder(first), store.folder(second)
    return len(filecmp.cmpfiles(*folders, list(ours), shallow=False)[0]) == len(ours)
