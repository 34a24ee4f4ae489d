"""What the rules ask for. They know a step by its spec, and never by the config."""

import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from iclops.core.bundle import LAUNCHER, LISTING_VARIABLE
from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store

Tasks = int | Callable[[Any], int]

_DAY, _CLUSTER_GPUS = 24 * 60, 2**20
_runs: dict[int, "Run"] = {}


class Published(NamedTuple):
    """The job that publishes an experiment, or the study's own files."""

    address: str
    version: str
    inputs: list[str]
    files: list[str]
    figures: list[str]


def run_of(workflow: Any, config: dict[str, Any]) -> "Run":
    """In a module, each `use rule` reads the Snakefile again, and all of them share one run."""
    try:
        if id(workflow) not in _runs:
            _runs[id(workflow)] = Run(workflow, config)
        if _runs[id(workflow)].config != config:
            raise IclopsError("a workflow can use one study; join two with `extends`")
    except (IclopsError, OSError) as error:
        sys.exit(f"iclops: {error}")  # the one way to leave a Snakefile without a traceback
    return _runs[id(workflow)]


class Run:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.workflow, self.config = workflow, config
        if workflow.is_main_process:
            # Every cluster job reads the Snakefile twice, and needs none of planning's imports.
            from iclops.pipeline.run.preparation import prepare

            listing, self._specs = prepare(workflow, config)
        else:
            listing, self._specs = store.read_json(Path(os.environ[LISTING_VARIABLE])), {}
        self.experiments = {name: Published(*each) for name, each in listing["experiments"].items()}
        self.study = Published(*listing["study"])
        self.targets: list[str] = listing["targets"]
        self._gpu_jobs: list[str] = listing["gpu_jobs"]
        self._shared_jobs: list[str] = listing["shared_jobs"]
        self._is_local: bool = listing["is_local"]
        if workflow.is_main_process and not self._is_local:
            # Snakemake would cut each job's request down to the limit for one machine.
            workflow.register_resource("gpu", _CLUSTER_GPUS)

    def python(self, wildcards: Any, input: Any) -> list[str]:
        """The command that runs a module. Since it takes `input`, its change reruns nothing."""
        methods = {each.name for each in self.workflow.deployment_settings.deployment_method}
        # Bare `python` is a conda environment's, but not that of a venv left unactivated.
        return ["python" if "CONDA" in methods else sys.executable, "-P", str(LAUNCHER)]

    def inputs(self, wildcards: Any) -> list[str]:
        """The manifests of the steps that a job reads."""
        spec = self._spec(wildcards)
        manifests = [str(store.manifest_path(each)) for each in spec["waits_for"]]
        # The request is newer than every result, and so Snakemake runs the job again.
        return [*manifests, str(store.REDO)] if "redo" in spec else manifests

    def kind(self, wildcards: Any) -> str:
        return self._spec(wildcards)["package"]

    def key(self, wildcards: Any) -> str:
        """A parameter, since `--cache` tells jobs apart by those and not by their wildcards."""
        return wildcards.job.rpartition("-")[2]

    def priority(self, usual: int) -> Callable[[Any], int]:
        """The first experiment goes ahead, so that there is soon something to look at."""
        return lambda wildcards: usual + 10 * self._spec(wildcards).get("is_first", False)

    def threads(self, wildcards: Any) -> int:
        """On a cluster, each of a job's processes is a task with threads of its own."""
        spec = self._spec(wildcards)
        return spec["threads"] * (spec["processes"] if self._is_local else 1)

    def processes(self, wildcards: Any) -> int:
        return self._spec(wildcards)["processes"]

    def resources(self, minutes: int, tasks: Tasks = 1) -> dict[str, Any]:
        """The step's own estimate of its memory, and these minutes. Each retry doubles both."""

        def mem_mb(wildcards: Any, attempt: int) -> int:
            return self._spec(wildcards)["mem_mb"] * 2 ** (attempt - 1)

        def runtime(wildcards: Any, attempt: int) -> int:
            """Beyond its partition's limit a job would wait for ever."""
            return min(minutes * 2 ** (attempt - 1), _DAY)

        return {"mem_mb": mem_mb, "runtime": runtime, "tasks": tasks}

    def gpu_resources(self, minutes: int, tasks: Tasks = 1) -> dict[str, Any]:
        """With a GPU for each task. The default resource `gpu_partition` names their partition."""
        defaults = self.workflow.resource_settings.default_resources
        given = dict(each.split("=", 1) for each in (defaults.args if defaults else []))
        name = given.get("gpu_partition", "").strip("'\"")
        partition = {"slurm_partition": name} if name else {}
        # The 0 keeps --ntasks-per-gpu out of sbatch, which some clusters refuse.
        return partition | self.resources(minutes, tasks) | {"gpu": tasks, "tasks_per_gpu": 0}

    def jobs(self, on_gpu: bool, shared: bool = False) -> str:
        """The values of the wildcard `job` that belong to one of a rule's twins."""

        def among(addresses: list[str], is_wanted: bool) -> str:
            hashes = "|".join(address.rpartition("-")[2] for address in addresses) or "(?!)"
            return f"(?{'=' if is_wanted else '!'}{hashes})"

        kinds = among(self._gpu_jobs, on_gpu) + among(self._shared_jobs, shared)
        return f"[^/]+-{kinds}[0-9a-f]{{20}}"

    def _spec(self, wildcards: Any) -> dict[str, Any]:
        return self._specs.get(wildcards.job) or _stored_spec(wildcards.job)


@cache
def _stored_spec(job: str) -> dict[str, Any]:
    for path in (store.spec_path(f"{rule}/{job}") for rule in store.RULES):
        if path.exists():
            return store.read_json(path)
    raise IclopsError(f"{job} is no step of this study")
