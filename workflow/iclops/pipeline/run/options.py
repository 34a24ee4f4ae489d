"""Those of Snakemake's options that bear on the plan, or that cannot work with it."""

import sys
from collections.abc import Mapping
from typing import Any

from iclops.config.document import read_document
from iclops.core.bundle import ROOT
from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store


def deployments(workflow: Any) -> set[str]:
    """The names of the methods given to `--sdm`, such as CONDA."""
    settings = workflow.deployment_settings
    return {each.name for each in settings.deployment_method} if settings else set()


def pinned_versions(workflow: Any) -> dict[str, str]:
    """The libraries of the jobs' conda environment, if they run in one."""
    if "CONDA" not in deployments(workflow):
        return {}
    pins = read_document(ROOT / "envs" / "conda.yaml").data["dependencies"][-1]["pip"]
    return dict(pin.split("==") for pin in pins if "==" in pin)


def check(workflow: Any, specs: Mapping[str, Any]) -> None:
    if workflow.storage_settings and workflow.storage_settings.default_storage_provider:
        raise IclopsError(
            "--default-storage-provider is not supported: jobs read and write results/ directly. "
            "Run in a folder that all jobs share, and copy the results afterwards"
        )
    # Snakemake puts this path into each cluster job's command without quotes.
    if workflow.resource_settings.nodes and " " in sys.executable:
        raise IclopsError(
            f"cluster jobs cannot start {sys.executable}; "
            "install iclops in an environment with no space in its path"
        )
    # `--cache` keeps a rule's declared outputs, under what is known before it runs. Only a
    # training declares all its files, and a user's code may open files that no key covers.
    cached = {word for name in workflow.workflow_settings.cache or () for word in name.split("_")}
    for address, spec in specs.items():
        if (rule := store.rule_of(address)) not in cached:
            continue
        if rule not in ("train", "pretrain"):
            raise IclopsError(f"--cache works for trainings only, and not for the rule {rule}")
        if any(specs[each]["runs_own_code"] for each in (address, *spec["inputs"].values())):
            raise IclopsError(
                f"--cache cannot tell when your own code in {store.title_of(address)} has changed; "
                f"leave it out, since {store.STORE} keeps every training anyway"
            )
