"""Let what a user says of the rule `train` or `pretrain` hold for its GPU twin as well."""

from collections.abc import Collection
from typing import Any

_SUFFIX = "_gpu"


def with_twins(names: Collection[str], workflow: Any) -> set[str]:
    """These rules or files, and the twins of the rules."""
    return {*names, *filter(workflow.is_rule, (f"{name}{_SUFFIX}" for name in names))}


def extend_to_twins(workflow: Any) -> None:
    """Pass on `set-resources` and `set-threads`. What is said of the twin itself comes first.

    Snakemake reads these tables as it defines each rule. A module may give the rules a prefix.
    """
    settings = workflow.resource_settings
    resources, threads = settings._parsed_overwrite_resources, settings._parsed_overwrite_threads
    for name in [name for name in resources if name.endswith("train")]:
        merged = resources[name].copy()
        merged.update(resources.get(name + _SUFFIX, {}))
        resources[name + _SUFFIX] = merged
    for name in [name for name in threads if name.endswith("train")]:
        threads.setdefault(name + _SUFFIX, threads[name])


def asks_by_gres(workflow: Any, rule: str) -> bool:
    """Whether the user's `gres` gives this rule its GPU, so that it should not ask again."""
    given = workflow.resource_settings._parsed_overwrite_resources.get(rule)
    return given is not None and "gpu" in str(given.get("gres").raw)
