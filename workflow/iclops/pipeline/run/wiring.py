"""What the Snakefile asks for. Rules know a step by its spec, never by the config."""

import gc
import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from iclops.core.errors import IclopsError
from iclops.pipeline import store
from iclops.pipeline.jobs.devices import SHARES
from iclops.pipeline.publish.outputs import Outputs
from iclops.pipeline.run.environment import (
    OUTPUTS_VARIABLE,
    check_storage_is_local,
    launcher,
    plain_exit,
)
from iclops.pipeline.run.overrides import asks_by_gres, share_resources

# Every cluster job reads this file twice, so what only planning needs is imported late.
if TYPE_CHECKING:
    from iclops.pipeline.run.session import Session

_DAY = 24 * 60


class Run:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        with plain_exit():
            check_storage_is_local(workflow)
        self.workflow, self.launcher = workflow, launcher(workflow)
        self.experiments: dict[str, Outputs] = {}
        """The files that each experiment publishes, by its name."""
        self.study: Outputs | None = None
        """The files of the study as a whole."""
        self._gpu_jobs: list[str] = []
        self._session: Session | None = None
        share_resources(workflow)
        if workflow.is_main_process:
            from iclops.pipeline.run.session import session_of

            gc.freeze()  # or planning would scan all that Snakemake imported, again and again
            with plain_exit():
                self._session = session_of(workflow, config)
            self.experiments = self._session.publications.experiment_outputs
            self.study = self._session.publications.study_outputs
            self._gpu_jobs = list(self._session.gpu_jobs)
        elif listed := os.environ.get(OUTPUTS_VARIABLE):
            # A job reads the Snakefile again. It needs no plan, but a user's rule may name ours.
            outputs = store.read_json(store.spec_path(listed))
            self.experiments = {
                name: Outputs(*each) for name, each in outputs["experiments"].items()
            }
            self.study = Outputs(*outputs["study"])
            self._gpu_jobs = outputs["gpu_jobs"]

    @property
    def targets(self) -> list[str]:
        """Each experiment's metrics and the report. With `--only`, those metrics alone."""
        if self._session and self._session.chosen:
            return [self.experiments[name].main_file for name in self._session.chosen]
        return [each.main_file for each in (*self.experiments.values(), self.study) if each]

    def needed(self, role: str) -> Callable[[Any], list[str]]:
        """An input function: the manifests of the steps that a job reads in this role."""

        def manifests(wildcards: Any) -> list[str]:
            inputs = self._job(wildcards.job)["inputs"].items()
            addresses = {address: None for name, address in inputs if name.split()[0] == role}
            return [str(store.manifest_path(address)) for address in addresses]

        return manifests

    def key(self, wildcards: Any) -> str:
        """A parameter, since `--cache` tells jobs apart by those and not by their wildcards."""
        return wildcards.job.rpartition("-")[2]

    def threads(self, wildcards: Any) -> int:
        return self._job(wildcards.job)["needs"]["threads"]

    @property
    def resources(self) -> dict[str, Any]:
        """What a job asks for, as its step has estimated. Each retry doubles memory and time."""

        def mem_mb(wildcards: Any, attempt: int) -> int:
            return self._job(wildcards.job)["needs"]["mem_mb"] * 2 ** (attempt - 1)

        def runtime(wildcards: Any, attempt: int) -> int:
            # Beyond its partition's limit a job would wait for ever, and a training resumes anyway.
            return min(self._job(wildcards.job)["needs"]["runtime"] * 2 ** (attempt - 1), _DAY)

        return {"mem_mb": mem_mb, "runtime": runtime, "tasks": 1}

    def job_pattern(self, on_gpu: bool) -> str:
        """The values of the wildcard `job` that belong to the GPU rules, or to their twins."""
        hashes = "|".join(address.rpartition("-")[2] for address in self._gpu_jobs) or "(?!)"
        return f"[^/]+-(?{'=' if on_gpu else '!'}{hashes})[0-9a-f]{{20}}"

    @property
    def gpu_resources(self) -> dict[str, Any]:
        """What a job of a GPU rule asks for. On a machine without a GPU, it asks for none."""

        def gpu(wildcards: Any, rulename: str) -> int | None:
            wanted = self._job(wildcards.job)["device"] != "cpu"
            return 1 if wanted and not asks_by_gres(self.workflow, rulename) else None

        def gpu_shares(wildcards: Any) -> int | None:
            spec = self._job(wildcards.job)
            if spec["device"] == "cpu":
                return None
            return 1 if spec["shares_gpu"] else SHARES

        # `tasks_per_gpu` keeps `--ntasks-per-gpu` out of sbatch, which some clusters refuse.
        resources = {**self.resources, "gpu": gpu, "gpu_shares": gpu_shares, "tasks_per_gpu": 0}
        defaults = self.workflow.resource_settings.default_resources
        for name, _, value in (each.partition("=") for each in (defaults.args if defaults else [])):
            if name == "gpu_partition":
                resources["slurm_partition"] = value.strip("'\"")
        return resources

    def _job(self, name: str) -> dict[str, Any]:
        """The `inputs` and `needs` of the step whose address ends in this name."""
        if self._session and name in self._session.jobs:
            return self._session.jobs[name]
        return _stored_spec(name)


@cache
def _stored_spec(name: str) -> dict[str, Any]:
    for path in (store.spec_path(f"{rule}/{name}") for rule in store.RULES):
        if path.exists():
            return store.read_json(path)
    raise IclopsError(f"{name} is no step of this study")
