"""Compare several experiments in a figure, in tables and by claims."""

import json

import pandas as pd

from iclops.core.job import Job
from iclops.report.across import chosen_rows, no_prompt_rows, overlay_tables, telling_columns
from iclops.report.claims import judge
from iclops.report.figures.canvas import save_all
from iclops.report.figures.overlay import overlay_figure
from iclops.report.settings import Look, Overlay
from iclops.report.wording import Words


def run(job: Job, overlay: Overlay, look: Look) -> None:
    tables = [
        pd.read_parquet(folder / "metrics.parquet")
        .join(pd.read_parquet(folder / "test_sets.parquet"))
        .assign(experiment=name)
        for name, folder in zip(overlay.experiments, job.numbered("summary"), strict=True)
    ]
    rows, everything = chosen_rows(overlay, tables), pd.concat(tables, ignore_index=True)
    beside = no_prompt_rows(overlay, tables, rows)
    save_all(job.out, [overlay_figure(overlay.name, rows, beside, telling_columns(rows), look)])
    found = {
        "name": f"overlay-{overlay.name}",
        "claims": [judge(claim, everything) for claim in overlay.claims],
        "tables": overlay_tables(overlay, rows, Words(look.labels)),
    }
    (job.out / "findings.json").write_text(json.dumps(found))
