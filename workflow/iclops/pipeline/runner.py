"""Run one step from its spec, and file the result only if it is whole and what the hash says."""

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
from typing import Any

from pydantic import ConfigDict, validate_call

from iclops import __version__
from iclops.common.errors import IclopsError
from iclops.pipeline import store
from iclops.pipeline.bundle import PACKAGE
from iclops.pipeline.devices import claim_device
from iclops.pipeline.fingerprint import (
    Fingerprint,
    content_digest,
    module_file,
    numerical_versions,
)
from iclops.pipeline.memory import keep_freed_memory, peak_mb
from iclops.pipeline.steps.job import Job

log = logging.getLogger("iclops")

FAILURE = "error: "
"""Starts the last message of a failed job's log."""


def main(address: str, spent: float = 0) -> int:
    """The exit status. `spent` is the CPU time of the process that asked for this fork."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", stream=sys.stdout)
    log.setLevel(logging.INFO)
    keep_freed_memory()
    status = 1
    try:
        if address.startswith("publish/"):
            from iclops.pipeline.publish import publish

            publish(store.read_json(store.spec_path(address)))
        else:
            sys.meta_path.insert(0, _ImportGuard(store.read_json(store.spec_path(address))["code"]))
            run_step(address, spent)
        status = 0
    except (IclopsError, OSError) as error:
        print(f"{FAILURE}{error}")
    except Exception as error:
        traceback.print_exc()
        print(f"{FAILURE}{type(error).__name__}: {error}")
    sys.stdout.flush()
    return status


def run_step(address: str, spent: float = 0) -> None:
    spec, scratch = store.read_json(store.spec_path(address)), store.scratch(address)
    # A job that outlived a killed run may still be at work on this step.
    with store.lock(scratch.with_suffix(".lock"), wait=True) or open(os.devnull, "rb"):  # noqa: PTH123
        if not store.manifest_path(address).exists():
            _check_plan(spec)
            _check_inputs(spec)
            _compute(address, spec, scratch, spent)
        scratch.with_suffix(".lock").unlink(missing_ok=True)


def _compute(address: str, spec: dict[str, Any], scratch: Path, spent: float) -> None:
    run = importlib.import_module(spec["entry"]).run
    validated = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    out = scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    startup = spent + time.process_time()
    with claim_device(spec["device"]) as device:
        log.info("%s on %s", spec["entry"].rpartition(".")[2], device.name)
        inputs = {name: store.folder(source) for name, source in spec["inputs"].items()}
        every = float(os.environ.get("ICLOPS_CHECKPOINT_SECONDS", 60))
        job = Job(inputs, out, scratch, device.torch_name, every)
        started = time.perf_counter()
        try:
            validated(run)(job, **spec["arguments"])
        except BaseException:
            shutil.rmtree(out, ignore_errors=True)  # on a full disk, the other jobs need the room
            raise
    # Users' files are read at some point in between, so they must have held still throughout.
    _check_files(spec)
    record = {
        "device": device.name,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)),
        "versions": {"iclops": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "scipy", "torch")},
        "seconds": time.perf_counter() - started,
        "cpu_seconds": spent + time.process_time(),
        "startup_cpu_seconds": startup,
        "peak_mb": peak_mb(),
    }
    store.commit(address, out, record)
    shutil.rmtree(scratch, ignore_errors=True)
    log.info("done in %.1f s", record["seconds"])


def _changed(what: object) -> IclopsError:
    return IclopsError(f"{what} changed after this run was planned; run again")


def _check_plan(spec: dict[str, Any]) -> None:
    if spec["versions"] != numerical_versions():
        raise IclopsError(
            f"the run was planned with {spec['versions']}, but this job has {numerical_versions()}"
        )
    for name, expected in spec["code"].items():
        if not Fingerprint(*expected).matches(PACKAGE / name):
            raise _changed(PACKAGE / name)
    _check_files(spec)


def _check_files(spec: dict[str, Any]) -> None:
    content_digest.cache_clear()
    for name, expected in spec["files"].items():
        if content_digest(Path(name)) != expected:
            raise _changed(name)
    for name, expected in spec["code"].items():
        if Path(name).is_absolute() and not Fingerprint(*expected).matches(Path(name)):
            raise _changed(name)


def _check_inputs(spec: dict[str, Any]) -> None:
    for source in set(spec["inputs"].values()):
        if problem := store.damage(source, thorough=True):
            store.manifest_path(source).unlink(missing_ok=True)
            raise IclopsError(f"{problem}; run again to rebuild it")


class _ImportGuard:
    """Refuses a module that was edited between the job's start and its import."""

    def __init__(self, code: dict[str, list[str]]) -> None:
        self.expected = {PACKAGE / name: Fingerprint(*digests) for name, digests in code.items()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        file = module_file(name) if name.startswith("iclops.") else None
        if file and file in self.expected and not self.expected[file].matches(file):
            raise _changed(file)
