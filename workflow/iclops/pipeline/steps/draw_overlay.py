"""Draw several experiments in one figure."""

import pandas as pd

from iclops.pipeline.steps.job import Job
from iclops.report.figures.canvas import save_all
from iclops.report.figures.overlay import overlay_figure
from iclops.report.settings import Overlay


def run(job: Job, overlay: Overlay) -> None:
    tables = [pd.read_parquet(folder / "metrics.parquet") for folder in job.numbered("summary")]
    save_all(job.out, [overlay_figure(overlay, tables)])
