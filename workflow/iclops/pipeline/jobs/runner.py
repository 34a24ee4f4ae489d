"""Run a job's steps from their specs, and file a result only if it is whole and fits its key."""

import logging
import os
import platform
import shutil
import sys
import time
import traceback
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from importlib.metadata import version
from math import inf
from pathlib import Path
from typing import Any

from pydantic import validate_call

from iclops import __version__
from iclops.core.errors import IclopsError
from iclops.core.job import Job
from iclops.core.memory import keep_freed_memory, peak_mb
from iclops.core.notes import Note, listening
from iclops.core.own_code import check_helpers, failure_of
from iclops.core.walk import files_in
from iclops.pipeline.cache import contents, locks, store
from iclops.pipeline.cache.code import code_path
from iclops.pipeline.cache.opened import Recorder
from iclops.pipeline.jobs import checks, team
from iclops.pipeline.jobs.devices import claim_device

log = logging.getLogger("iclops")


def main(module: str, address: str, spent: float = 0) -> int:
    """Give the exit status. `spent` is the CPU time of the process that asked for this fork."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", stream=sys.stdout)
    log.setLevel(logging.INFO)
    keep_freed_memory()
    status = 1
    try:
        spec = store.read_json(store.spec_path(address))
        if store.rule_of(address).endswith("train") and spec["device"] == "cpu":
            os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or torch's optimisers would open a card
        if store.rule_of(address) == "publish":
            log.info("publish, for %s", spec["purpose"])
            import_module(module).publish(spec["publication"])
        elif team.is_helper():
            _help(module, address, spec)
        else:
            run_job(module, address, spent)
        status = 0
    except (IclopsError, OSError) as error:
        print(f"{store.FAILURE}{error}", *getattr(error, "__notes__", ()))
    except Exception as error:
        traceback.print_exc()
        print(f"{store.FAILURE}{failure_of(error)}", *getattr(error, "__notes__", ()))
    sys.stdout.flush()
    return status


def run_job(module: str, address: str, spent: float = 0) -> None:
    batch = store.read_json(store.spec_path(address)).get("batch", [[address]])
    waiting, cpu_before = deque(batch), -spent
    while waiting:
        specs = {each: store.read_json(store.spec_path(each)) for each in waiting.popleft()}
        for spec in specs.values():
            log.info("%s, for %s", store.rule_of(address), spec["purpose"])
        try:
            with ExitStack() as held:
                for each in sorted(specs):  # in one order, so that no two jobs wait for each other
                    held.enter_context(_locked(each))
                _compute(module, {a: s for a, s in specs.items() if _is_due(a, s)}, cpu_before)
        except Exception as error:
            if len(specs) == 1:
                if batch != [[address]]:
                    error.add_note(f"(for {spec['purpose']})")
                raise
            log.info("together they failed, so they are computed one by one: %s", error)
            waiting.extendleft([each] for each in reversed(specs))
        cpu_before = time.process_time()


def _help(module: str, address: str, spec: dict[str, Any]) -> None:
    """Compute the step beside the job's own process, which alone files its result."""
    if not (place := team.place()):
        return
    log.setLevel(logging.ERROR)
    member, device = place
    (out := store.scratch(address) / f"helper-{member.rank}").mkdir(exist_ok=True)
    job = _job(spec, out, device, checkpoint_seconds=inf, team=member)
    validate_call(import_module(module).run)(job, **spec["arguments"])


def _job(spec: dict[str, Any], out: Path, device: str, **more: Any) -> Job:
    """`out` lies in the step's scratch folder."""
    inputs = {name: store.folder(source) for name, source in spec["inputs"].items()}
    options = {} if device == "cpu" else spec["gpu_options"]
    return Job(inputs, out, out.parent, device, **options, **more)


@contextmanager
def _locked(address: str) -> Iterator[None]:
    """A cluster's job outlives a killed run, so another may still be at work on this step."""
    while (held := locks.lock(path := store.lock_path(address))) is None:
        log.info("waiting for %s, which is computing the same step", locks.holder(path))
        time.sleep(5)
    with held:
        yield
        path.unlink(missing_ok=True)


def _is_due(address: str, spec: dict[str, Any]) -> bool:
    """A step that is not stored yet counts as damaged."""
    redone = (store.manifest(address) or {}).get("redo")
    return bool(store.damage(address)) or spec.get("redo") not in (None, redone)


def _compute(module: str, specs: dict[str, dict[str, Any]], cpu_before: float) -> None:
    for spec in specs.values():
        checks.check_plan(spec)
    code = import_module(module)
    with ExitStack() as attempts:
        jobs = {
            a: attempts.enter_context(_attempt(module, a, specs[a], cpu_before, len(specs)))
            for a in reversed(specs)  # so that the last step is filed last
        }
        steps = [(jobs[address], spec["arguments"]) for address, spec in specs.items()]
        if steps[1:]:
            validate_call(code.run_together)(steps)
        elif steps:
            validate_call(code.run)(steps[0][0], **steps[0][1])


@contextmanager
def _attempt(
    module: str, address: str, spec: dict[str, Any], cpu_before: float, company: int
) -> Iterator[Job]:
    """File what is written to the job's folder. The steps of a stack share their time evenly."""
    inputs = spec["inputs"]
    digests = {each: store.contents(checks.sound_manifest(each)) for each in {*inputs.values()}}
    scratch = _scratch(address, sorted(digests.values()), spec.get("redo"))
    out = scratch / "out"
    own = [code_path(name) for name in spec["code"] if name.startswith("./")]
    recorder = Recorder(store.key_of(address), [Path(file).resolve() for file in spec["files"]])

    startup, notes = time.process_time() - cpu_before, list[Note]()
    with (
        claim_device(spec["device"]) as (device, device_name),
        team.gathered(module, address, spec["processes"], device) as leader,
        listening(notes.append),
    ):
        log.info("computing on %s", device_name)
        job = _job(
            spec,
            out,
            device,
            checkpoint_seconds=float(os.environ.get("ICLOPS_CHECKPOINT_SECONDS", 60)),
            contents={name: digests[source] for name, source in inputs.items()},
            reuse=partial(_reuse, address, out, recorder) if spec["reuse"] else lambda _: False,
            board=store.board(address) if spec["tensorboard"] else None,
            team=leader,
        )
        started = time.perf_counter()
        if spec["runs_own_code"]:
            recorder.start(own, spec["arguments"])
        try:
            yield job
        except BaseException:
            shutil.rmtree(out, ignore_errors=True)  # on a full disk, the other jobs need the room
            raise
        finally:
            contents.forget()
            recorder.stop()
    # Code and files are read at some point in between, so they must have held still throughout.
    checks.check_plan(spec)
    checks.check_meshes(spec)
    check_helpers([*own, *(code_path(name) for name in recorder.files if name[:2] == "./")])

    record = {
        "device": device_name,
        "threads": int(os.environ.get("OMP_NUM_THREADS", 0)),
        "versions": {name: each for name, each in recorder.files.items() if name[:2] != "./"}
        | spec["versions"]
        | {"iclops": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "scipy", "torch")},
        "finished": time.time(),
        "redo": spec.get("redo"),
        "seconds": (time.perf_counter() - started) / company,
        "cpu_seconds": (time.process_time() - cpu_before) / company,
        "startup_cpu_seconds": startup / company,
        "peak_mb": peak_mb(),
        "notes": list(dict.fromkeys(notes)) if store.rule_of(address) == "load" else [],
        "paths": list(spec["files"]),
        "files": store.checksums(out, [file.as_posix() for file in files_in(out)]),
    }
    store.commit(address, out, record)
    shutil.rmtree(scratch, ignore_errors=True)
    log.info("done in %.1f s", record["seconds"])


def _scratch(address: str, inputs: list[str], redo: int | None) -> Path:
    """An earlier attempt's checkpoint is kept, unless an input has changed or a redo is new."""
    scratch = store.scratch(address)
    earlier = store.read_record(scratch / "attempt.json") or {}
    if earlier.get("files") != inputs or redo not in (None, earlier.get("redo")):
        shutil.rmtree(scratch, ignore_errors=True)
        store.write_json(scratch / "attempt.json", {"files": inputs, "redo": redo})
    shutil.rmtree(scratch / "out", ignore_errors=True)
    (scratch / "out").mkdir()
    return scratch


def _reuse(address: str, out: Path, recorder: Recorder, name: str) -> bool:
    """The latest copy counts, since a step that was redone supersedes the earlier ones."""
    rule = store.rule_of(address)
    others = (f"{rule}/{file.parent.name}" for file in store.folder(rule).glob(f"*/{name}"))
    records = {other: record for other in others if (record := store.manifest(other))}
    for other in sorted(records, key=lambda other: -records[other].get("finished", 0)):
        listed, folder = records[other]["files"], store.folder(other)
        is_sound = name in listed and not store.mismatch(folder, {name: listed[name]})
        if is_sound and recorder.inherit(store.key_of(other)):
            shutil.copyfile(folder / name, out / name)
            return True
    return False
