"""Say why an experiment would run again, by comparing its ingredients with the published ones."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from iclops.core.settings import Settings
from iclops.pipeline.cache import store
from iclops.pipeline.plan.experiment import ExperimentPlan


def ingredients(each: ExperimentPlan) -> dict[str, Any]:
    """All that enters the experiment's keys, under the names that a user knows it by."""
    experiment = each.experiment
    sections = [point.settings.model_dump(mode="json") for point in experiment.points]
    test = experiment.test
    shifts = {name: _as_written(shift) for name, shift in test.shifts.items()}
    sections.append({"test": test.model_dump(mode="json") | {"shifts": shifts}})
    sections.append({"claims": dict(enumerate(map(_as_written, experiment.outline.claims)))})
    sections.append({"figures": each.figures.settings["look"].model_dump(exclude_defaults=True)})
    sections += [{"seeds": seed} for seed in experiment.points_by_seed]
    settings: dict[str, dict[str, None]] = defaultdict(dict)
    for section in sections:
        for key, value in _flattened(section):
            settings[key][value] = None
    code: dict[str, dict[str, str]] = defaultdict(dict)
    versions: dict[str, dict[str, str]] = defaultdict(dict)
    files: dict[str, str] = {}
    for step in each.steps.values():
        files |= step.files
        if step.code_counts:
            code[step.rule] |= step.code.meanings
            versions[step.rule] |= step.code.versions
    texts = {key: ", ".join(values) for key, values in settings.items()}
    return {"settings": texts, "files": files, "code": code, "versions": versions}


def changes(before: dict[str, Any], now: dict[str, Any], rules: Collection[str]) -> list[str]:
    """One sentence for each difference that bears on these rules."""
    found = list(_changed_settings(before["settings"], now["settings"]))
    for path, digest in now["files"].items():
        if before["files"].get(path, digest) != digest:
            found.append(f"the file {path} changed")
    affected: dict[str, list[str]] = defaultdict(list)
    for rule in (rule for rule in store.RULES if rule in rules):
        for name, version in now["versions"].get(rule, {}).items():
            if (old := before["versions"].get(rule, {}).get(name, version)) != version:
                affected[f"{name} changed from {old} to {version}"].append(rule)
        for name, meaning in now["code"].get(rule, {}).items():
            if before["code"].get(rule, {}).get(name, meaning) != meaning:
                affected[f"the code in {name.removeprefix('./')} changed"].append(rule)
    return found + [f"{text} (used by {', '.join(users)})" for text, users in affected.items()]


def _changed_settings(before: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    for key in now | before:
        if key not in now:
            yield f"{key} was removed"
        elif key not in before:
            yield f"{key} was added, as {now[key]}"
        elif before[key] != now[key]:
            yield f"{key} changed from {before[key]} to {now[key]}"


def _as_written(entry: Settings) -> str:
    """A shift or a claim is compared as a whole."""
    return entry.model_dump_json(exclude_defaults=True).replace('"', "")


def _flattened(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and list(value) == ["mix"]:  # a number, as the config has it
        yield from _flattened(value["mix"][0] if len(value["mix"]) == 1 else value["mix"], key)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _flattened(item, f"{key}.{name}" if key else name)
    else:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
