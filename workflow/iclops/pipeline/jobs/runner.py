"""Run one step from its spec, and file the result only if it is whole and what the key says."""

import importlib
import logging
import os
import platform
import shutil
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

from pydantic import ConfigDict, validate_call

from iclops import __version__
from iclops.core.errors import IclopsError
from iclops.core.job import Job
from iclops.core.memory import keep_freed_memory, peak_mb
from iclops.core.notes import Note, listening
from iclops.core.walk import files_in
from iclops.core.workspaces import Workspace
from iclops.pipeline import locks, store
from iclops.pipeline.code import change_in
from iclops.pipeline.jobs import checks
from iclops.pipeline.jobs.devices import CPU, claim_device

log = logging.getLogger("iclops")


def main(address: str, spent: float = 0) -> int:
    """Give the exit status. `spent` is the CPU time of the process that asked for this fork."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", stream=sys.stdout)
    log.setLevel(logging.INFO)
    keep_freed_memory()
    status = 1
    try:
        spec = store.read_json(store.spec_path(address))
        log.info("%s, for %s", store.rule_of(address), spec["purpose"])
        if store.rule_of(address) == "publish":
            importlib.import_module(spec["entry"]).publish(spec["publication"])
        else:
            sys.meta_path.insert(0, checks.ImportGuard(spec))
            run_step(address, spent)
        status = 0
    except (IclopsError, OSError) as error:
        print(f"{store.FAILURE}{error}")
    except Exception as error:
        traceback.print_exc()
        print(f"{store.FAILURE}{type(error).__name__}: {error}")
    sys.stdout.flush()
    return status


def run_step(address: str, spent: float = 0) -> None:
    spec = store.read_json(store.spec_path(address))
    with _lock(address):
        if store.damage(address):  # a step that is not stored yet counts as damaged
            checks.check_plan(spec)
            sources = {source: checks.sound_manifest(source) for source in spec["inputs"].values()}
            _compute(address, spec, sources, spent)
        store.lock_path(address).unlink(missing_ok=True)


def _lock(address: str) -> IO[bytes]:
    """A cluster's job outlives a killed run, so another may still be at work on this step."""
    path = store.lock_path(address)
    held = locks.lock(path)
    while held is None:
        log.info("%s%s, which is computing the same step", locks.WAITING, locks.holder(path))
        held = locks.lock(path, wait=True)
    return held


def _begin_trace(scratch: Path, spec: dict[str, Any], sources: dict[str, Any]) -> dict[str, Any]:
    """Give the job's trace, which grows as the user's files run.

    An earlier attempt's checkpoint and trace are kept if all that they were made from is unchanged.
    """
    file, known = scratch / "trace.json", checks.trace(spec, sources)
    earlier = store.read_json(file) if file.exists() else None
    if earlier and earlier["inputs"] == known["inputs"] and not change_in(earlier):
        known = earlier
    else:
        shutil.rmtree(scratch, ignore_errors=True)

    def extend_trace() -> None:
        for part, found in checks.trace(spec, sources).items():
            known[part] |= found
        store.write_json(file, known)

    extend_trace()
    Workspace.listeners.append(extend_trace)
    return known


def _compute(address: str, spec: dict[str, Any], sources: dict[str, Any], spent: float) -> None:
    Workspace.forget_all()
    run = importlib.import_module(spec["entry"]).run
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    scratch = store.scratch(address)
    trace = _begin_trace(scratch, spec, sources)
    out = scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    startup = spent + time.process_time()
    with claim_device(spec["device"], spec.get("shares_gpu", False)) as device:
        log.info("%s on %s", spec["entry"].rpartition(".")[2], device.name)
        inputs = {name: store.folder(source) for name, source in spec["inputs"].items()}
        every = float(os.environ.get("ICLOPS_CHECKPOINT_SECONDS", 60))
        options = {} if device == CPU else spec["gpu_options"]
        job = Job(inputs, out, scratch, device.torch_name, every, **options)
        started = time.perf_counter()
        notes: list[Note] = []
        try:
            with listening(notes.append):
                validated(run)(job, **spec["arguments"])
        except BaseException:
            shutil.rmtree(out, ignore_errors=True)  # on a full disk, the other jobs need the room
            raise
    # Users' files are read at some point in between, so they must have held still throughout.
    checks.check_users_files(spec)
    checks.check_meshes(spec)
    record = {
        "device": device.name,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)),
        "versions": trace["imported_versions"]
        | spec["versions"]
        | {"iclops": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "scipy", "torch")},
        "seconds": time.perf_counter() - started,
        "cpu_seconds": spent + time.process_time(),
        "startup_cpu_seconds": startup,
        "peak_mb": peak_mb(),
        "origin": spec["origin"],
        "notes": list(dict.fromkeys(notes)) if store.rule_of(address) == "load" else [],
        "paths": list(spec["files"]),
        **trace,
        "files": store.checksums(out, [file.as_posix() for file in files_in(out)]),
    }
    if spec["expected_contents"] not in (None, store.contents(record)):
        raise IclopsError(
            f"the data now reads otherwise than before; delete {store.READINGS}, and run again"
        )
    Workspace.listeners.clear()
    store.commit(address, out, record)
    shutil.rmtree(scratch, ignore_errors=True)
    log.info("done in %.1f s", record["seconds"])
