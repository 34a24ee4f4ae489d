"""Where a run's jobs find Python and its libraries, and how the run gives up."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from iclops.core.errors import IclopsError
from iclops.pipeline import store
from iclops.pipeline.bundle import LAUNCHER, ROOT

OUTPUTS_VARIABLE = "ICLOPS_OUTPUTS"
"""Tells a job's own Snakemake where the list of the published files is."""


@contextmanager
def plain_exit() -> Iterator[None]:
    """`sys.exit` is the one way to leave a Snakefile without a traceback."""
    try:
        yield
    except (IclopsError, OSError) as error:
        sys.exit(f"iclops: {error}")


def check_writable(folders: Iterable[Path]) -> None:
    """Each folder must take new files, or else the folder that it would be made in."""
    for folder in folders:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise IclopsError(
                f"{existing.absolute()} is read-only or no folder, and this run has to write in "
                "it. Make it writable, or run from another directory"
            )


def check_storage_is_local(workflow: Any) -> None:
    if workflow.storage_settings and workflow.storage_settings.default_storage_provider:
        raise IclopsError(
            "--default-storage-provider is not supported: jobs read and write results/ directly. "
            "Run in a folder that all jobs share, and copy the results afterwards"
        )


def check_cached_rules(workflow: Any, specs: Mapping[str, Any]) -> None:
    """Snakemake's `--cache` keeps a rule's declared outputs, under what is known before it runs.

    Only a training declares all its files, and a user's code may run helpers that no key covers.
    """
    named, cached = workflow.modifier.avail_rulename, set(workflow.workflow_settings.cache or ())
    for address, spec in specs.items():
        rule = store.rule_of(address)
        if cached.isdisjoint({named(rule), named(f"{rule}_gpu")}):
            continue
        if rule not in ("train", "pretrain"):
            raise IclopsError(f"--cache works for trainings only, and not for the rule {rule}")
        if any(map(_runs_own_code, [spec, *map(specs.get, spec["inputs"].values())])):
            raise IclopsError(
                f"--cache cannot tell when your own code in {store.title_of(address)} has changed; "
                f"leave it out, since {store.STORE} keeps every training anyway"
            )


def _runs_own_code(spec: Any) -> bool:
    return not all(name.startswith("iclops/") for name in spec["code"])


def deployments(workflow: Any) -> set[str]:
    """The names of the methods given to `--sdm`, such as CONDA."""
    settings = workflow.deployment_settings
    return {each.name for each in settings.deployment_method} if settings else set()


def launcher(workflow: Any) -> list[str]:
    """Bare `python` is a conda environment's, but not that of a venv left unactivated."""
    return ["python" if "CONDA" in deployments(workflow) else sys.executable, "-P", str(LAUNCHER)]


def pinned_versions(workflow: Any) -> dict[str, str]:
    """The libraries of the jobs' conda environment, if they run in one."""
    if "CONDA" not in deployments(workflow):
        return {}
    pins = yaml.safe_load((ROOT / "envs" / "conda.yaml").read_bytes())["dependencies"][-1]["pip"]
    return dict(pin.split("==") for pin in pins if "==" in pin)
