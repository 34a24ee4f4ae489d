"""Say which experiments failed, why, and where the logs are."""

import shutil
from textwrap import indent

from iclops.pipeline import store
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.runner import FAILURE


def explain_failures(plan: Plan, publication: str, since: float) -> str:
    subjects = {
        f"Experiment '{each.experiment.name}'": list(each.steps) for each in plan.experiments
    }
    subjects |= {f"Overlay '{s.settings['overlay'].name}'": [s.address] for s in plan.overlays}
    lines = []
    for subject, addresses in (subjects | {"Publishing": [publication]}).items():
        failed = [address for address in addresses if _was_tried(address, since)]
        if failed:
            more = f" (and {len(failed) - 1} more of its jobs)" if failed[1:] else ""
            lines += [
                f"{subject} failed in the step '{failed[0].split('/')[0]}'{more}:",
                indent(_cause(failed[0]), "  "),
                f"  log: {store.log_path(failed[0])}",
            ]
    finished = sum(each.figures.cached for each in plan.experiments)
    report = store.RESULTS / plan.study.name / "report.html"
    return "\n".join(
        [f"\n{finished} of {len(plan.experiments)} experiments finished: {report}", *lines]
    )


def _was_tried(address: str, since: float) -> bool:
    log = store.log_path(address)
    return (
        not store.manifest_path(address).exists() and log.exists() and log.stat().st_mtime >= since
    )


def _cause(address: str) -> str:
    _, found, cause = f"\n{store.log_path(address).read_text(errors='replace')}".rpartition(
        f"\n{FAILURE}"
    )
    if found:
        return cause.strip()
    if shutil.disk_usage(store.STORE).free < 2**24:
        return "the disk is full"
    return "it was stopped without a message, as at a limit of memory or time; run again to resume"
