"""What a run adjusts when its jobs go to a cluster."""

import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

from iclops.core.errors import IclopsError
from iclops.pipeline import store


def adjust(settings: Any, specs: Mapping[str, Any], on_gpu: Mapping[str, Any]) -> None:
    """`settings` are the executor's. `specs` and `on_gpu` have the steps by their addresses."""
    # Snakemake puts this path into each job's command without quotes.
    if " " in sys.executable:
        raise IclopsError(
            f"cluster jobs cannot start {sys.executable}; "
            "install iclops in an environment with no space in its path"
        )
    choose_status_command(settings)
    even_out_arrays(settings, specs, on_gpu)


def choose_status_command(settings: Any) -> None:
    """Slurm's plugin asks `sacct` wherever that is installed, and waits for ever if it has no data.

    Elsewhere `sacct` is the better one, since `squeue` soon forgets a job that has ended.
    """
    if getattr(settings, "status_command", None) == "sacct":
        answer = subprocess.run(["sacct", "--noheader"], capture_output=True, text=True)
        if "accounting storage is disabled" in answer.stderr:
            settings.status_command = "squeue"


def even_out_arrays(settings: Any, specs: Mapping[str, Any], on_gpu: Mapping[str, Any]) -> None:
    """An array's jobs all get what its first one asks for, so each asks for the rule's most."""
    arrays = re.findall(r"[^\s,;]+", getattr(settings, "array_jobs", None) or "")
    by_rule: dict[str, list[dict[str, Any]]] = {}
    for address, spec in specs.items():
        rule = store.rule_of(address) + ("_gpu" if address in on_gpu else "")
        if any(name in ("all", rule) or name.endswith(f"_{rule}") for name in arrays):
            by_rule.setdefault(rule, []).append(spec["needs"])
    for jobs in by_rule.values():
        most = {name: max(needs[name] for needs in jobs) for name in ("mem_mb", "runtime")}
        for needs in jobs:
            needs |= most
