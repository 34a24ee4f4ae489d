"""Say what a run would compute, and why."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from iclops.pipeline.cache import store
from iclops.pipeline.plan.changes import changes
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import Plan
from iclops.pipeline.publish import records
from iclops.pipeline.publish.guards import check_folder_is_ours
from iclops.pipeline.publish.publications import Publications

_LISTED = 8


def describe(plan: Plan) -> Iterator[str]:
    publications = Publications(plan, state := CacheState(plan))
    check_folder_is_ours(publications)
    stale = publications.stale
    rows = {each.name: plan.steps_of(each) for each in plan.experiments}
    rows |= {f"overlay {s.settings['overlay'].name}": [plan.address(s)] for s in plan.overlays}
    width = max(map(len, rows))
    for name, addresses in rows.items():
        pending = [address for address in addresses if address in state.pending]
        rules = Counter(map(store.rule_of, pending))
        line = f"{name:{width}}  {len(addresses) - len(pending)} of {len(addresses)} steps cached"
        if not pending:
            yield f"{line}; would be published" if name in stale else line
            continue
        yield f"{line}; would run " + ", ".join(f"{rules[r]} {r}" for r in store.RULES if rules[r])
        if name in publications.experiments:
            reasons = _reasons(publications.experiments[name], plan, pending, state)
            yield from (f"    {reason}" for reason in reasons[:_LISTED])
            if reasons[_LISTED:]:
                yield f"    and {len(reasons) - _LISTED} more changes"
        elif state.pending.isdisjoint(state.sources[pending[0]]):
            reason = state.damaged.get(pending[0], "it is new, or its settings or code changed")
            yield f"    {reason}"
        else:
            yield "    one of its experiments would change"
    if not stale and not publications.report_is_current:
        yield "The report would be written again."
    yield f"{plan.study.name}: {len(state.pending) or 'no'} steps would run."


def _reasons(
    publication: dict[str, Any], plan: Plan, pending: list[str], state: CacheState
) -> list[str]:
    study, name = publication["study"], publication["name"]
    reasons = [state.damaged[address] for address in pending if address in state.damaged]
    reasons += [f"{file} changed" for each in pending for file in plan.steps[each].followed.changed]
    if not state.older.isdisjoint(pending):
        reasons.append("a step is older than one of its inputs")
    reasons = list(dict.fromkeys(reasons))
    if record := records.experiment_record(study, name):
        rules = set(map(store.rule_of, pending))
        reasons += changes(record["publication"]["ingredients"], publication["ingredients"], rules)
        if not reasons and set(pending) <= set(record["publication"]["steps"]):
            return [f"their results are no longer in {store.STORE}"]
        return reasons or ["its data, or the order of its settings, changed"]
    if f"{name}/metrics.parquet" in records.earlier_files(study):
        return reasons or ["it was computed by an earlier version of iclops"]
    return reasons or ["it is new, or has never finished"]
