"""Let what a user says of the rule `train` or `pretrain` hold for its GPU twin as well."""

from typing import Any


def twin_names(workflow: Any) -> dict[str, str]:
    """The name of each GPU rule by that of its plain one. A module may have renamed both."""
    named = workflow.modifier.avail_rulename
    pairs = [(named(rule), named(f"{rule}_gpu")) for rule in ("pretrain", "train")]
    return {plain: twin for plain, twin in pairs if plain and twin}


def share_resources(workflow: Any) -> None:
    """Pass on `set-resources` and `set-threads`. What is said of the twin itself comes first.

    Snakemake reads these tables as it defines each rule.
    """
    settings = workflow.resource_settings
    resources, threads = settings._parsed_overwrite_resources, settings._parsed_overwrite_threads
    for plain, twin in twin_names(workflow).items():
        if plain in resources:
            merged = resources[plain].copy()
            merged.update(resources.get(twin, {}))
            resources[twin] = merged
        if plain in threads:
            threads.setdefault(twin, threads[plain])


def share_selection(dag_settings: Any, twins: dict[str, str]) -> None:
    """Pass on the options that pick rules by name."""
    for option in ("forcerun", "until", "omit_from", "allowed_rules"):
        names = getattr(dag_settings, option) or ()
        setattr(dag_settings, option, {*names, *(twins[name] for name in names if name in twins)})


def asks_by_gres(workflow: Any, rule: str) -> bool:
    """Whether the user's `gres` gives this rule its GPU, so that it should not ask again."""
    given = workflow.resource_settings._parsed_overwrite_resources.get(rule)
    return given is not None and "gpu" in str(given.get("gres").raw)
