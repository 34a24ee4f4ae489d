"""What the summary of a systems experiment shows, and what it warns of."""

from pathlib import Path

import pandas as pd

from iclops.pipeline.steps.artefacts import read_arrays
from iclops.report.diversity import warning
from iclops.report.exports import as_csv
from iclops.report.selection import select
from iclops.report.summary import Findings


def warnings(metrics: pd.DataFrame) -> list[str]:
    dimensions = select(metrics, "centraliser_dimension").value
    if dimensions.empty:
        return ["There is no diversity certificate for tasks of this size and kind."]
    gaps = metrics[metrics.metric.str.startswith("diversity_gap")].value
    text = warning(int(dimensions.max()), gaps.min())
    return [text] if text else []


def write_extra_files(evaluation: Path, out: Path) -> None:
    """Say what a PDE model's coordinates mean: where each unknown sits, or each mode's values."""
    example = read_arrays(evaluation, "example")
    if "unknowns" in example:
        header, rows = list("xy"[: example["unknowns"].shape[1]]), example["unknowns"].tolist()
    elif "modes" in example:
        header = ["x", "y", *(f"mode{index + 1}" for index in range(example["modes"].shape[1]))]
        pairs = zip(example["nodes"].tolist(), example["modes"].tolist(), strict=True)
        rows = [node + values for node, values in pairs]
    else:
        return
    (out / "nodes.csv").write_text(as_csv(header, rows))


FINDINGS = Findings(
    dimension=lambda arrays: len(arrays["frame.root"]),
    by_length=("relative_error", "relative_mse"),
    at_any_length=("floor_mse", "worst_floor_mse", "excess_mse"),
    about_training=(
        "distinct_tasks",
        "centraliser_dimension",
        "diversity_gap",
        "diversity_gap_bound",
    ),
    full_batch=("one_layer",),
    warnings=warnings,
    write_extra_files=write_extra_files,
)
