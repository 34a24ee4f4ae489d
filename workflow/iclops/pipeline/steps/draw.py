"""Draw an experiment's figures."""

import json
from importlib import import_module
from typing import Any

import pandas as pd

from iclops.common.weights import load_weights
from iclops.pipeline.steps.artefacts import MODEL, read_arrays
from iclops.pipeline.steps.job import Job
from iclops.report.figures.canvas import Results, save_all
from iclops.report.figures.losses import loss_figure


def run(
    job: Job,
    figures: str,
    names: list[str],
    sweeps: list[str],
    shifts: list[tuple[str, dict[str, Any]]],
    labels: list[str],
) -> None:
    """`figures` names the kind's module that draws the figures of these `names`.

    `shifts` pairs each shift's name with its changes by section, and `labels` names each model.
    """
    titles, columns = (job.inputs["example"] / f"{name}.json" for name in ("titles", "columns"))
    results = Results(
        metrics=pd.read_parquet(job.inputs["summary"] / "metrics.parquet"),
        sweeps=sweeps,
        shifts=dict(shifts),
        example=read_arrays(job.inputs["example"], "example"),
        titles=json.loads(titles.read_text()) if titles.exists() else [],
        columns=json.loads(columns.read_text()) if columns.exists() else [],
    )
    histories = [load_weights(folder / MODEL)[0]["history"] for folder in job.numbered("model")]
    drawings = [import_module(figures).draw(name, results) for name in names]
    save_all(job.out, [*drawings, loss_figure(labels, histories)])
