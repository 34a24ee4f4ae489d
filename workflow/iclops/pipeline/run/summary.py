"""The last lines of a run: its verdicts and warnings, or what failed and why."""

import shutil
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from textwrap import indent, shorten
from typing import Any

from iclops.core.notes import Note, counted, listed
from iclops.pipeline.cache import store
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.pipeline.publish.publications import Publications
from iclops.report.wording import tallies

_LISTED = 8


def print_summary(
    plan: Plan, chosen: list[str], started: float, always: bool, said: Collection[Note]
) -> None:
    """It goes by the logs of the jobs that ran. The notes that were `said` are not repeated."""
    publications = Publications(plan, CacheState(plan), chosen)
    addresses = [*plan.steps, *map(publications.address, [*publications.experiments, None])]
    lock, logs = store.STORE / "lock", {a: store.log_path(a) for a in addresses}
    # The lock was written as the run began, by the same clock as the logs.
    began = lock.stat().st_mtime if lock.exists() else started
    ran = [a for a, log in logs.items() if log.exists() and log.stat().st_mtime >= began]
    if not (ran or always):
        return
    minutes, seconds = divmod(round(time.time() - started), 60)
    took = f"took {f'{minutes} min ' if minutes else ''}{seconds} s" if ran else "ran no job"
    notes = [note for note in load_notes(plan, plan.steps_for(chosen or None)) if note not in said]
    lines = [
        *map(str, dict.fromkeys(notes)),
        *_results(publications, chosen, took),
        *_unused_gpus(ran),
    ]
    if always and ran and (full := sorted(Path(".snakemake/log").glob("*.log"))):
        lines.append(f"Full log: {full[-1]}")
    print(*lines, *_failures(plan, ran), sep="\n", file=sys.stderr)


def _results(publications: Publications, chosen: list[str], outcome: str) -> Iterator[str]:
    root, stale, count = publications.root, publications.stale, len(publications.experiments)
    published = records.experiment_records(root.name)
    current = [name for name in chosen or publications.experiments if name not in stale]
    sections = {name: published[name]["section"] for name in current}
    finished = (
        f"{count - len(stale)} of {count} experiments" if stale else counted(count, "experiment")
    )
    yield f"{root.name}: {finished} finished; this run {outcome}."
    claims = [claim for each in sections.values() for claim in each["claims"]]
    if publications.report_is_current and not chosen:
        claims += (records.study_record(root.name) or {})["overlay_claims"]
    yield from _verdicts(claims)
    yield from _warnings(sections)
    places = ["report.html"] if publications.report_is_current else current[:_LISTED]
    yield from (f"Published {root / place}" for place in places)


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
    yield from tallies(claims)
    for claim in claims:
        if claim["verdict"] == "undefined":
            yield f"  undefined, {claim['experiment']}: {shorten(claim['claim'], 200)}"
            yield f"    {claim['remark']}"
    differing = [claim for claim in claims if claim["verdict"] == "differs"]
    differing.sort(key=lambda claim: not claim["paper"])
    for claim in differing[:_LISTED]:
        verdict = "differs from the paper" if claim["paper"] else "differs"
        yield f"  {verdict}, {claim['experiment']}: {shorten(claim['claim'], 200)}"
    if differing[_LISTED:]:
        yield f"  and {len(differing) - _LISTED} more"


def _warnings(sections: dict[str, Any]) -> Iterator[str]:
    experiments: dict[str, list[str]] = {}
    for name, section in sections.items():
        for warning in section["warnings"]:
            experiments.setdefault(warning, []).append(name)
    for warning, names in experiments.items():
        yield f"Warning, {', '.join(names)}: {warning}"


def _failures(plan: Plan, ran: list[str]) -> Iterator[str]:
    causes = {}
    for address in ran:
        log = store.log_path(address).read_text(errors="replace")
        _, found, cause = f"\n{log}".rpartition(f"\n{store.FAILURE}")
        if found or (address in plan.steps and not store.manifest_path(address).exists()):
            is_full = shutil.disk_usage(store.STORE).free < 2**24
            unsaid = "the disk is full" if is_full else "" if log else "its job did not start"
            causes[address] = cause.strip() if found else unsaid
    subjects = {f"Experiment '{each.name}'": plan.steps_of(each) for each in plan.experiments}
    for step in plan.overlays:
        subjects[f"Overlay '{step.settings['overlay'].name}'"] = [plan.address(step)]
    subjects["Publishing"] = [address for address in causes if address not in plan.steps]
    for subject, addresses in subjects.items():
        if failed := list(filter(causes.get, addresses)):
            more = f" (and {len(failed) - 1} more of its jobs)" if failed[1:] else ""
            yield f"{subject} failed in the step '{store.rule_of(failed[0])}'{more}:"
            yield indent(f"{causes[failed[0]]}\nlog: {store.log_path(failed[0])}", "  ")
    if stopped := [address for address, cause in causes.items() if not cause]:
        yield (
            f"Stopped without a message, as by an interrupt or at a limit of memory or time: "
            f"{listed(map(store.title_of, stopped))}. The same command carries on from there."
        )


def _unused_gpus(ran: list[str]) -> Iterator[str]:
    """Only its job finds out that a GPU is of no use, so it would go unnoticed."""
    trainings = [address for address in ran if store.rule_of(address).endswith("train")]
    asked = [a for a in trainings if store.read_json(store.spec_path(a))["device"] == "auto"]
    if fell_back := [a for a in asked if (store.manifest(a) or {}).get("device") == "cpu"]:
        yield (
            f"Warning: {counted(len(fell_back), 'training')} found no usable GPU and ran on the "
            f"CPU; see {store.log_path(fell_back[0])}"
        )
