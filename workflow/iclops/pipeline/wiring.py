"""What the Snakefile asks for. Rules know a step by its spec, never by the config."""

import atexit
import gc
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from iclops.common.errors import IclopsError
from iclops.pipeline import forks, store
from iclops.pipeline.bundle import CONFIG_VARIABLE, PACKAGE

# Every cluster job reads this file twice, so what only planning needs is imported late.
if TYPE_CHECKING:
    from iclops.pipeline.plan.study import Plan

_DAY = 24 * 60


@contextmanager
def _plain_exit() -> Iterator[None]:
    """`sys.exit` is the one way to leave a Snakefile without a traceback."""
    try:
        yield
    except (IclopsError, OSError) as error:
        sys.exit(f"iclops: {error}")


class Run:
    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.targets: list[str] = []
        self.address = "publish/none"
        self.lock: IO[bytes] | None = None
        self.started = time.time()
        # A cluster job reads the Snakefile again, and needs no plan.
        if workflow.is_main_process:
            gc.freeze()  # or planning would scan all that Snakemake imported, again and again
            with _plain_exit():
                self.plan = self._prepare()

    def _prepare(self) -> "Plan":
        from iclops.pipeline.config.study import load_study
        from iclops.pipeline.fingerprint import digest
        from iclops.pipeline.plan.study import plan

        settings = self.workflow.config_settings
        named = os.environ.get(CONFIG_VARIABLE)
        paths = [
            Path(os.path.relpath(path)) for path in [*filter(None, [named]), *settings.configfiles]
        ]
        planned = plan(load_study(paths, settings.config))
        # Queued jobs would load these files again, and fail if one were being edited.
        settings.configfiles = []
        device = planned.study.settings.device
        planned.preflight()
        for address, problem in planned.damaged().items():
            print(f"iclops: {problem}; it will be rebuilt", file=sys.stderr)
            if not self.workflow.output_settings.dryrun:
                store.manifest_path(address).unlink()
        _SPECS.update({address: step.spec(device) for address, step in planned.steps.items()})
        self.address = f"publish/{digest(json.dumps(planned.publication()))}"
        self.targets = list(
            dict.fromkeys(str(store.manifest_path(s.address)) for s in planned.targets)
        )
        return planned

    def start(self) -> None:
        """What only a real run may do. Snakemake calls this before the first job."""
        from iclops.pipeline.devices import check_gpu_is_present

        with _plain_exit():
            # Snakemake puts this path into each job's command without quotes.
            if " " in sys.executable and not self.workflow.local_exec:
                raise IclopsError(
                    f"cluster jobs cannot start {sys.executable}; "
                    "install iclops in an environment with no space in its path"
                )
            if self.workflow.local_exec:
                # It protects a cluster's queue, and its timers take a tenth of a long local run.
                self.workflow.scheduler.job_rate_limiter = None
            self.lock = store.lock_results()
            self.plan.preflight(downloads=True)
            if self.plan.study.settings.device == "cuda" and self.workflow.local_exec:
                check_gpu_is_present()
            for address, spec in _SPECS.items():
                store.write_json(store.spec_path(address), spec)
            store.write_json(store.spec_path(self.address), self.plan.publication())
            jobs = sum(not step.cached for step in self.plan.steps.values())
            if jobs >= forks.WORTHWHILE_JOBS and self.workflow.local_exec and not self._deployments:
                forks.start_server(self.launcher)

    @property
    def _deployments(self) -> set[str]:
        settings = self.workflow.deployment_settings
        return {each.name for each in settings.deployment_method} if settings else set()

    @property
    def launcher(self) -> list[str]:
        """Bare `python` is a conda environment's, but not that of a venv left unactivated."""
        python = "python" if "CONDA" in self._deployments else sys.executable
        return [python, "-P", str(PACKAGE / "pipeline" / "launch.py")]

    @property
    def placement(self) -> dict[str, Callable[[Any], str | None]]:
        """Sends GPU jobs to the profile's `gpu_partition`. A rule has jobs of both kinds."""
        given = self.workflow.resource_settings.default_resources
        pairs = (each.partition("=") for each in (given.args if given else []))
        names = {name: value.strip("'\"") for name, _, value in pairs}
        if "gpu_partition" not in names:
            return {}

        def partition(wildcards: Any) -> str | None:
            on_gpu = _spec(wildcards.key)["needs"]["gpu"]
            return names.get("gpu_partition" if on_gpu else "slurm_partition")

        return {"slurm_partition": partition}

    @property
    def log(self) -> str:
        return str(store.log_path(self.address))

    def succeeded(self) -> None:
        log = store.log_path(self.address)
        if log.exists() and log.stat().st_mtime >= self.started:
            atexit.register(print, log.read_text(), end="", file=sys.stderr)

    def failed(self) -> None:
        """Publish the experiments that did finish, and leave the causes as the run's last lines."""
        from iclops.pipeline.failures import explain_failures
        from iclops.pipeline.publish import publish

        text = explain_failures(self.plan, self.address, self.started)
        try:
            publish(self.plan.publication())
        except (IclopsError, OSError) as error:
            text += f"\nThe finished experiments could not be published: {error}"
        atexit.register(print, text, file=sys.stderr)


_SPECS: dict[str, dict[str, Any]] = {}


@cache
def _spec(key: str) -> dict[str, Any]:
    for address in (f"{rule}/{key}" for rule in store.RULES):
        if address in _SPECS:
            return _SPECS[address]
    paths = (store.spec_path(f"{rule}/{key}") for rule in store.RULES)
    return store.read_json(next(path for path in paths if path.exists()))


def manifest(rule: str) -> str:
    return str(store.manifest_path(rule + "/{key}"))


def log_of(rule: str) -> str:
    return str(store.log_path(rule + "/{key}"))


def address_of(wildcards: Any, output: Any) -> str:
    return f"{Path(output[0]).parents[1].name}/{wildcards.key}"


def sources(wildcards: Any) -> list[str]:
    addresses = dict.fromkeys(_spec(wildcards.key)["inputs"].values())
    return [str(store.manifest_path(address)) for address in addresses]


def asks(resource: str) -> Callable[[Any, int], int | None]:
    """What a job asks for. Memory and time double with each retry."""

    def amount(wildcards: Any, attempt: int) -> int | None:
        growth = 2 ** (attempt - 1) if resource in ("mem_mb", "runtime") else 1
        wanted = _spec(wildcards.key)["needs"][resource] * growth
        # Beyond its partition's limit a job would wait for ever, and a training resumes anyway.
        return min(wanted, _DAY) if resource == "runtime" else wanted or None

    return amount
