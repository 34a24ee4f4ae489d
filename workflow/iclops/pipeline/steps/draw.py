"""Draw an experiment's figures."""

import json

import pandas as pd

from iclops.common.weights import load_weights
from iclops.pipeline.steps.artefacts import MODEL, read_arrays
from iclops.pipeline.steps.job import Job
from iclops.report.figures import systems, transport
from iclops.report.figures.canvas import Results, save_all
from iclops.report.figures.losses import loss_figure


def run(
    job: Job, kind: str, sweeps: list[str], shifts: list[tuple[str, str]], labels: list[str]
) -> None:
    """`shifts` pairs each name with what it changes, and `labels` names each model."""
    titles = job.inputs["example"] / "titles.json"
    results = Results(
        metrics=pd.read_parquet(job.inputs["summary"] / "metrics.parquet"),
        sweeps=sweeps,
        shifts=dict(shifts),
        example=read_arrays(job.inputs["example"], "example"),
        titles=json.loads(titles.read_text()) if titles.exists() else [],
    )
    histories = [load_weights(folder / MODEL)[0]["history"] for folder in job.numbered("model")]
    figures = (systems if kind == "systems" else transport).figures(results)
    save_all(job.out, [*figures, loss_figure(labels, histories)])
