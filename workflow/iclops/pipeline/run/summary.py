"""The last lines of a run: its verdicts and warnings, or what failed and why."""

import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from textwrap import indent, shorten
from typing import TYPE_CHECKING, Any

from iclops.core.notes import Note, counted
from iclops.pipeline import store
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.pipeline.run.progress import duration
from iclops.report.wording import tally

if TYPE_CHECKING:
    from iclops.pipeline.run.watcher import Watcher

NOTHING_TO_DO = "had nothing to do"
_LISTED = 8
_REFUSED = re.compile("sbatch failed|submission failed")  # as Slurm's plugin words it


def summarise(
    plan: Plan, watcher: "Watcher", chosen: list[str], stale: list[str], problem: str | None
) -> list[str]:
    """The `chosen` experiments were asked for by name, and the `stale` ones are not up to date."""
    took = f"took {duration(time.time() - watcher.started)}"
    lines = describe_results(plan, chosen, stale, took if watcher.planned else NOTHING_TO_DO)
    lines += [*_unused_gpus(watcher.planned), *where_published(plan, chosen, stale)]
    if watcher.brief and watcher.planned and watcher.log_file:
        lines.append(f"Full log: {os.path.relpath(watcher.log_file)}")
    if watcher.interrupted:
        return [*lines, "The run was interrupted. The same command carries on from here."]
    return [*lines, *filter(None, [problem]), *_failures(plan, watcher)]


def _sections(plan: Plan, chosen: list[str], stale: list[str]) -> dict[str, Any]:
    """What the report says of each experiment that was asked for and is up to date."""
    published = records.experiment_records(plan.study.name)
    current = [n for n in chosen or [each.name for each in plan.experiments] if n not in stale]
    return {name: published[name]["section"] for name in current if name in published}


def describe_results(plan: Plan, chosen: list[str], stale: list[str], outcome: str) -> list[str]:
    study, count, sections = plan.study.name, len(plan.experiments), _sections(plan, chosen, stale)
    finished = f"{count - len(stale)} of {count} experiments"
    heading = f"{study}: {finished if stale else counted(count, 'experiment')} finished"
    claims = [claim for each in sections.values() for claim in each["claims"]]
    if not chosen:
        claims += (records.study_record(study) or {}).get("overlay_claims", [])
    return [f"{heading}; this run {outcome}.", *_verdicts(claims), *_warnings(sections)]


def where_published(plan: Plan, chosen: list[str], stale: list[str]) -> list[str]:
    if (report := store.RESULTS / plan.study.name / "report.html").exists():
        return [f"Published {report}"]
    return [f"Published {report.parent / name}" for name in _sections(plan, chosen, stale)]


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


def _failures(plan: Plan, watcher: "Watcher") -> Iterator[str]:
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
