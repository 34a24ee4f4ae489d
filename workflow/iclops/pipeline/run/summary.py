"""The last lines of a run: its verdicts and warnings, or what failed and why."""

import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from textwrap import indent, shorten
from typing import Any

from iclops.common.notes import Note, counted
from iclops.pipeline import store
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.pipeline.run.progress import duration
from iclops.pipeline.run.watcher import Watcher
from iclops.report.wording import tally

_LISTED = 8
_REFUSED = re.compile("sbatch failed|submission failed")  # as Slurm's plugin words it


def summarise(
    plan: Plan, watcher: Watcher, chosen: list[str], stale: list[str], problem: str | None
) -> list[str]:
    """The `chosen` experiments were asked for by name, and the `stale` ones are not up to date."""
    study, names = plan.study.name, [each.name for each in plan.experiments]
    published = records.experiment_records(study)
    current = [name for name in chosen or names if name not in stale]
    sections = {name: published[name]["section"] for name in current if name in published}

    outcome = (
        f"took {duration(time.time() - watcher.started)}"
        if watcher.planned
        else "had nothing to do"
    )
    if stale:
        lines = [f"{study}: {len(names) - len(stale)} of {len(names)} experiments finished"]
    else:
        lines = [f"{study}: {counted(len(names), 'experiment')} finished"]
    lines[0] += f"; this run {outcome}."
    claims = [claim for each in sections.values() for claim in each["claims"]]
    if not chosen:
        claims += (records.study_record(study) or {}).get("overlay_claims", [])
    lines += _verdicts(claims)
    lines += [*_warnings(sections), *_unused_gpus(watcher.planned)]
    if (report := store.RESULTS / study / "report.html").exists():
        lines.append(f"Published {report}")
    else:
        lines += [f"Published {store.RESULTS / study / name}" for name in sections]
    if watcher.brief and watcher.planned and watcher.log_file:
        lines.append(f"Full log: {os.path.relpath(watcher.log_file)}")
    if watcher.interrupted:
        return [*lines, "The run was interrupted. The same command carries on from here."]
    return [*lines, *filter(None, [problem]), *_failures(plan, watcher)]


def load_notes(plan: Plan, addresses: Collection[str]) -> Iterator[Note]:
    """What the loads among these steps took from their files, which may have been renamed since."""
    for address, step in plan.steps.items():
        if step.rule == "load" and address in addresses and (record := store.manifest(address)):
            for is_warning, text in record.get("notes", []):
                for old, new in zip(record["paths"], step.files, strict=False):
                    text = text.replace(old, new, 1)
                yield Note(is_warning, text)


def _verdicts(claims: list[dict[str, Any]]) -> Iterator[str]:
    if not claims:
        return
    yield f"Claims: {tally(claims)}"
    for claim in claims:
        if claim["verdict"] == "undefined":
            yield f"  undefined, {claim['experiment']}: {shorten(claim['claim'], 200)}"
            yield f"    {claim['remark']}"
    differing = [claim for claim in claims if claim["verdict"] == "differs"]
    for claim in differing[:_LISTED]:
        yield f"  differs, {claim['experiment']}: {shorten(claim['claim'], 200)}"
    if differing[_LISTED:]:
        yield f"  and {len(differing) - _LISTED} more"


def _warnings(sections: dict[str, Any]) -> Iterator[str]:
    experiments: dict[str, list[str]] = {}
    for name, section in sections.items():
        for warning in section["warnings"]:
            experiments.setdefault(warning, []).append(name)
    for warning, names in experiments.items():
        yield f"Warning, {', '.join(names)}: {warning}"


def _failures(plan: Plan, watcher: Watcher) -> Iterator[str]:
    subjects = {f"Experiment '{each.name}'": plan.steps_of(each) for each in plan.experiments}
    for step in plan.overlays:
        subjects[f"Overlay '{step.settings['overlay'].name}'"] = [plan.address(step)]
    subjects["Publishing"] = [address for address in watcher.failed if address not in plan.steps]
    for subject, addresses in subjects.items():
        if failed := [address for address in addresses if address in watcher.failed]:
            more = f" (and {len(failed) - 1} more of its jobs)" if failed[1:] else ""
            yield f"{subject} failed in the step '{store.rule_of(failed[0])}'{more}:"
            log = store.log_path(failed[0])
            text = log.read_text(errors="replace") if log.exists() else ""
            yield indent(_cause(text, watcher.failed[failed[0]]), "  ")
            if text:
                yield f"  log: {log}"


def _cause(log: str, from_snakemake: str) -> str:
    if _REFUSED.search(from_snakemake):
        return _refusal(from_snakemake)
    _, found, cause = f"\n{log}".rpartition(f"\n{store.FAILURE}")
    if found:
        return cause.strip()
    if shutil.disk_usage(store.STORE).free < 2**24:
        return "the disk is full"
    if from_snakemake and not log:  # the job never started
        return from_snakemake
    return "it was stopped without a message, as at a limit of memory or time; run again to resume"


def _refusal(from_snakemake: str) -> str:
    reason, _, call = from_snakemake.partition("For further error")[0].partition("sbatch call:")
    text = f"Slurm did not accept the job. {reason.strip()}"
    if re.search(r" --(gpus|gres)=", call):
        text += "\nIt asked for a GPU. If this cluster has none, set `device: cpu`."
    return text


def _unused_gpus(planned: list[str]) -> Iterator[str]:
    """Only its job finds out that a cluster's GPU is of no use, so it would go unnoticed."""
    trainings = [address for address in planned if store.rule_of(address).endswith("train")]
    asked = [a for a in trainings if store.read_json(store.spec_path(a))["device"] == "auto"]
    if fell_back := [a for a in asked if (store.manifest(a) or {}).get("device") == "cpu"]:
        yield (
            f"Warning: {counted(len(fell_back), 'training')} found no usable GPU and ran on the "
            f"CPU; see {store.log_path(fell_back[0])}"
        )
