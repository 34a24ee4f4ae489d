"""Plan a study and write down its jobs, while Snakemake reads the Snakefile.

Snakemake's `onstart` handler does not run in a module, so nothing waits for that.
"""

import atexit
import gc
import json
import os
import sys
import time
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from iclops.core.atomic import write_file
from iclops.core.bundle import LISTING_VARIABLE
from iclops.core.errors import IclopsError
from iclops.core.fingerprint import closure, digest
from iclops.core.notes import Printer, listening
from iclops.pipeline.cache import locks, store
from iclops.pipeline.cache.code import code_path
from iclops.pipeline.jobs import forks
from iclops.pipeline.jobs.devices import count_cards
from iclops.pipeline.plan.batches import add_batches, leaders_of, plan_batches
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import plan
from iclops.pipeline.publish import guards, records
from iclops.pipeline.publish.publications import Publications
from iclops.pipeline.run import options
from iclops.pipeline.run.request import Request
from iclops.pipeline.run.summary import print_summary
from iclops.pipeline.step import Step

Specs = dict[str, dict[str, Any]]

_held = ExitStack()
"""The lock on the results, and the server that forks jobs. Both last until the process ends."""
atexit.register(_held.close)


def prepare(workflow: Any, config: dict[str, Any]) -> tuple[dict[str, Any], Specs]:
    """The published files, the targets and the GPU jobs; and each step's spec by its `job`."""
    gc.freeze()  # or planning would scan all that Snakemake imported, again and again
    request, is_dry = Request.take(), workflow.output_settings.dryrun
    with listening(say := Printer()):
        study = request.load(workflow, config)
        chosen = request.chosen(study)
        planned = replace(plan(study, options.pinned_versions(workflow)), leading=chosen)
        state, wanted = CacheState(planned), planned.steps_for(chosen or None)
        publications = Publications(planned, state, chosen)
        stale = [*(n for n in publications.stale if n in (chosen or [n])), *request.redo]
        guards.check_folder_is_ours(publications)
        guards.check_no_links(publications.root, stale)
        planned.preflight(state.pending & wanted)

    # Snakemake asks for a number of nodes only if its jobs go to a cluster.
    is_local = workflow.resource_settings.nodes is None
    on_gpu = planned.gpu_specs(has_gpu=not is_local or count_cards() > 0)
    specs = {address: planned.spec(address) | on_gpu.get(address, {}) for address in planned.steps}
    for address in state.manifests:  # if such a step runs, that is because it is forced to
        specs[address]["reuse"] = address in state.pending
    # A download's checksums say that it would give the same again.
    redone = {a for a in planned.steps_for(request.redo) if store.rule_of(a) != "download"}
    for address in redone:
        specs[address] |= {"redo": time.time_ns(), "reuse": False}
    options.check(workflow, specs)
    # `--cache` keeps the outputs of jobs, so each step then needs its own.
    candidates = set() if workflow.workflow_settings.cache else wanted - on_gpu.keys()
    cores = workflow.resource_settings.cores or 1 if is_local else None
    # Snakemake takes a killed job's step for incomplete until a job of its own has made it.
    missing = {a for a in state.pending - state.manifests.keys() if not store.log_path(a).exists()}
    batches = plan_batches(planned, candidates & (missing | redone), cores)
    add_batches(planned, specs, batches)
    for address in planned.steps_for(stale[:1]):
        specs[address]["is_first"] = True

    has_work = bool(stale) or not publications.report_is_current
    try:
        if not is_dry or publications.root.exists() or redone:
            _held.enter_context(locks.lock_results())
            _write_jobs(publications, state, wanted, {} if is_dry else specs, bool(redone))
    except OSError as error:
        if has_work and not is_dry:  # someone else's finished results can still be used
            raise IclopsError(
                f"{error}. This run has to write there; use another directory"
            ) from error
    except IclopsError:
        if not is_dry:
            raise
    listing = _listing(publications, chosen, leaders_of(batches)) | {"gpu_jobs": list(on_gpu)}
    listing["shared_jobs"] = [address for address, spec in specs.items() if spec["processes"] > 1]
    listing["is_local"] = is_local
    if not is_dry:
        path = store.spec_path(f"publish/{study.name}/study.json")  # which is no experiment's name
        with suppress(PermissionError):
            store.write_json(path, listing)
        os.environ[LISTING_VARIABLE] = str(path)
        likely = [planned.steps[address] for address in (state.pending | redone) & wanted]
        if is_local and not options.deployments(workflow) and forks.suits(len(likely)):
            with suppress(OSError):  # as from too long a path for its socket; the jobs run alone
                _held.enter_context(forks.forking_server(imported_ahead(likely)))
        atexit.register(print_summary, planned, chosen, time.time(), request.brief, say.said)
    return listing, {address.partition("/")[2]: spec for address, spec in specs.items()}


def _write_jobs(
    publications: Publications, state: CacheState, wanted: Collection[str], specs: Specs, redo: bool
) -> None:
    for address, problem in state.damaged.items():
        if address in wanted:
            print(f"iclops: {problem}; it will be rebuilt", file=sys.stderr)
            store.manifest_path(address).unlink(missing_ok=True)
    for address, spec in specs.items():
        store.write_json(store.spec_path(address), spec)
    if redo:
        write_file(store.REDO, f"{time.time_ns()}\n")
    # A readable path has no hash. So its rule has the spec as an input, and that is written anew
    # whenever the files are stale, which needs nothing from `.snakemake/`.
    for name in (*publications.experiments, None):
        path, spec = store.spec_path(publications.address(name)), publications.spec(name)
        is_stale = name in publications.stale if name else not publications.report_is_current
        if (
            is_stale
            or not path.exists()
            or store.read_json(path)["publication"] != spec["publication"]
        ):
            store.write_json(path, spec | {"written": time.time_ns()})


def _listing(
    publications: Publications, chosen: list[str], leaders: dict[str, str]
) -> dict[str, Any]:
    def job(name: str | None, *more_inputs: str) -> list[Any]:
        """The fields of a `Published`."""
        address, about = publications.address(name), publications.spec(name)["publication"]
        sources = dict.fromkeys(leaders.get(each, each) for each in about["sources"])
        inputs = [*more_inputs, *(str(store.manifest_path(each)) for each in sources)]
        if store.spec_path(address).exists():  # a first dry run leaves no trace
            inputs.append(str(store.spec_path(address)))
        files = list(map(str, publications.files(name)))
        figures = [file for file in files if file.endswith(".png")]
        others = [file for file in files if file not in figures]
        return [address, digest(json.dumps(about)), inputs, others, figures]

    metrics = [str(publications.files(name)[0]) for name in chosen or publications.experiments]
    name = publications.root.name
    # A study of the first format kept no records from which its other claims could be rebuilt.
    keeps_report = chosen and records.earlier_files(name) and not records.study_record(name)
    return {
        "experiments": {each: job(each) for each in publications.experiments},
        "study": job(None, *metrics),
        "targets": metrics if keeps_report else [*metrics, str(publications.files(None)[0])],
    }


def imported_ahead(steps: list[Step]) -> dict[str, Any]:
    """What the server should import for these steps. It leaves out torch if none has a network."""
    code = {name: each for step in steps for name, each in step.code.files.items()}
    code = {name: each for name, each in code.items() if name.startswith("iclops/")}
    versions = {name for step in steps for name in step.code.versions}
    uses_torch = any(step.resources.torch for step in steps)
    files = [n for n in code if uses_torch or "torch" not in closure((code_path(n),)).packages]
    modules = [
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in files
    ]
    return {
        "code": code,
        "versions": list(versions),
        "modules": [*{step.module for step in steps}, *modules, *(["ot"] * ("POT" in versions))],
        "optimises": any(s.resources.torch and "train" in s.rule for s in steps),
    }
