"""Gather an experiment's scores into its metrics, and judge its claims."""

import json
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from iclops.core import catalogue
from iclops.core.artefacts import MODEL, SCORES
from iclops.core.job import Job
from iclops.core.scores import Estimate, mean_of
from iclops.core.weights import load_weights
from iclops.io.exports import as_csv
from iclops.report.claims import judge
from iclops.report.pairing import TEST_SET
from iclops.report.settings import METRIC_COLUMNS, Claim, Look, ScoredModel
from iclops.report.summary import Findings, ModelFiles, headline_tables, summary


def run(
    job: Job,
    kind: str,
    models: list[ScoredModel],
    sweeps: list[str],
    shift_sweeps: list[tuple[str, dict[str, Any]]],
    asked: list[str],
    claims: list[Claim],
    look: Look,
) -> None:
    """`shift_sweeps` pairs a column with its value in each shift. `asked` is `test.metrics`."""
    findings: Findings = import_module(f"iclops.{kind}.report.findings").FINDINGS
    known = [each for each, _ in catalogue.metrics(kind).values()]
    evaluations = job.numbered("scores")
    scores = [pd.read_parquet(folder / SCORES) for folder in evaluations]
    parts, dimensions, files, has_snapshots = [], set(), [], False
    for folder, model in zip(job.numbered("model"), models, strict=True):
        arrays, about = load_weights(folder / MODEL)
        dimensions.add(findings.dimension(arrays))
        parts.append(_rows(model, scores[model.evaluation], arrays["history"], about))
        values = model.swept | {"seed": about["seed"]}
        files.append(ModelFiles(folder, evaluations[model.evaluation], model.place, values))
        has_snapshots |= bool(about["train"].get("snapshots"))
    metrics = pd.concat(parts, ignore_index=True)
    metrics[[TEST_SET]].to_parquet(job.out / "test_sets.parquet", index=False)
    of_shifts = {column: metrics["shift"].map(values) for column, values in shift_sweeps}
    settings = [*sweeps, *of_shifts]
    if metrics.horizon.notna().any():
        metrics["horizon"] = metrics.horizon.fillna(1).astype("int64")
        settings.append("horizon")
    settings += ["step"] * has_snapshots
    metrics = metrics.assign(**of_shifts)[list(dict.fromkeys([*METRIC_COLUMNS, *settings]))]
    for column in settings:
        if metrics[column].dtype == object:
            metrics[column] = metrics[column].map(str, na_action="ignore")
    metrics.to_parquet(job.out / "metrics.parquet", index=False)

    table = summary(metrics, settings)
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    (job.out / "summary.csv").write_bytes(as_csv(list(table), cells).encode())
    findings.write_extra_files(files, job.out)
    claimed = {condition.metric for claim in claims for condition in claim.conditions}
    lacking = [name for name in asked if name not in set(metrics.metric.unique())]
    found = {
        "claims": [judge(claim, metrics) for claim in claims],
        "tables": headline_tables(metrics, sweeps, findings, known, look),
        "names": [*metrics.method.unique(), *metrics.metric.unique()],
        "dimensions": sorted(dimensions - {0}),
        "labels": look.labels,
        "warnings": findings.warnings(metrics, claimed)
        + [f"The metric {name} applies to no method of this experiment." for name in lacking],
    }
    (job.out / "findings.json").write_text(json.dumps(found))


def _rows(
    model: ScoredModel, scores: pd.DataFrame, history: np.ndarray, about: dict[str, Any]
) -> pd.DataFrame:
    """One model's rows: its scores and its baselines', and how its training went."""
    outcome = {}
    if len(kept := history[: about.get("kept_step")]):
        outcome["converged"] = Estimate(float(about["converged"]), 0.0)
        # A network's loss is that of one batch, so its last steps are averaged.
        outcome["training_loss"] = mean_of(kept[-(1 if model.full_batch else 50) :])
    if about.get("stalled"):
        outcome["stalled"] = Estimate(1.0, 0.0)
    if "kept_step" in about:
        outcome["kept_step"] = Estimate(float(about["kept_step"]), 0.0)
    facts = [
        {"method": "transformer", "shift": "none", "group": "all", "norm": scores.norm[0]}
        | {"metric": metric, "value": value, "stderr": stderr or 0.0}
        for metric, (value, stderr) in outcome.items()
    ]
    rows = pd.concat([scores[scores.model == model.place], pd.DataFrame(facts)])
    # What does not depend on the test length is repeated at each, so that no key is blank.
    free = rows.prompt_length.isna()
    rows = pd.concat([rows[~free], *(rows[free].assign(prompt_length=m) for m in model.lengths)])
    last_step = min(len(history), about["train"].get("steps", 0))
    columns = {
        "seed": about["seed"],
        "train_tasks": about["train_tasks"],
        "train_prompt_length": max(about["train"]["prompt_length"]["mix"]),
        "test_prompt_length": rows.prompt_length.astype("int64"),
        "stderr": rows.stderr.astype("float64"),
        "step": rows.step.fillna(last_step).astype("int64"),
        TEST_SET: rows["shift"].map(model.test_sets).fillna(model.test_sets["none"]),
    }
    return rows.assign(**columns | model.swept)
