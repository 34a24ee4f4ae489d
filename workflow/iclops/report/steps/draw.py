"""Draw an experiment's figures."""

import json
from dataclasses import replace
from importlib import import_module
from typing import Any

import pandas as pd

from iclops.core.artefacts import MODEL, read_arrays
from iclops.core.job import Job
from iclops.core.weights import load_weights
from iclops.report.figures.canvas import Results, save_all
from iclops.report.figures.losses import loss_figure
from iclops.report.figures.snapshots import step_figure
from iclops.report.selection import at_last_step
from iclops.report.settings import Look


def run(
    job: Job,
    kind: str,
    names: list[str],
    sweeps: list[str],
    shifts: list[tuple[str, dict[str, Any]]],
    swept: list[dict[str, Any]],
    look: Look,
) -> None:
    """The kind's own module draws the figures of these `names`.

    `shifts` pairs each shift's name with its changes by section, and `swept` has each model's
    swept values.
    """
    titles, columns = (job.inputs["example"] / f"{name}.json" for name in ("titles", "columns"))
    files = [folder / MODEL for folder in job.numbered("model")]
    # The arguments come with their keys sorted.
    swept = [{column: each[column] for column in sweeps if column in each} for each in swept]
    first = [
        (v, file)
        for at, (v, file) in enumerate(zip(swept, files, strict=True))
        if v not in swept[:at]
    ]
    metrics = pd.read_parquet(job.inputs["summary"] / "metrics.parquet")
    results = Results(
        metrics=at_last_step(metrics),
        sweeps=sweeps,
        shifts=dict(shifts),
        example=read_arrays(job.inputs["example"], "example"),
        titles=json.loads(titles.read_text()) if titles.exists() else [],
        columns=json.loads(columns.read_text()) if columns.exists() else [],
        models=first,
        look=look,
    )
    kept = "history", "validation"
    fits = [{n: a for n, a in load_weights(file)[0].items() if n in kept} for file in files]
    figures = import_module(f"iclops.{kind}.report.figures")
    results = figures.prepared(results) if hasattr(figures, "prepared") else results
    shared = {
        "loss": lambda: loss_figure(swept, fits, look, results.lines.styles),
        "by-step": lambda: step_figure(replace(results, metrics=metrics)),
    }
    save_all(job.out, [shared[n]() if n in shared else figures.draw(n, results) for n in names])
