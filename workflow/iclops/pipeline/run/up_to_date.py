"""Tell that a study is up to date without starting Snakemake, which takes seconds to find that."""

import os
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.core.notes import withheld
from iclops.pipeline.config.study import load_study
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import plan
from iclops.pipeline.publish.publications import Publications
from iclops.pipeline.run import summary


def summary_if_current(config: Path | None) -> list[str] | None:
    """What a run would print if it had nothing to do. The checks are those of a real run.

    It is None if there is work or a fault, and the real run then says which.
    """
    try:
        with withheld() as notes:
            planned = plan(load_study([Path(os.path.relpath(config))] if config else []))
        state, publications = CacheState(planned), Publications(planned)
        if state.pending or state.damaged or state.outdated:
            return None
        if publications.stale_experiments(state) or not publications.report_is_current(state):
            return None
    except (IclopsError, OSError):
        return None
    notes += summary.load_notes(planned, planned.steps)
    return [
        *map(str, dict.fromkeys(notes)),
        *summary.describe_results(planned, [], [], summary.NOTHING_TO_DO),
        *summary.where_published(planned, [], []),
    ]
