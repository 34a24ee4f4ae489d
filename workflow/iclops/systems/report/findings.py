"""What the summary of a systems experiment shows, and what it warns of."""

from pathlib import Path

import numpy as np
import pandas as pd

from iclops.core.artefacts import MODEL
from iclops.core.notes import listed
from iclops.core.weights import load_weights, section
from iclops.io.exports import as_csv
from iclops.io.point_data import write_mesh
from iclops.pde.nodal import NodalMesh
from iclops.pde.whole_mesh import WholeMesh
from iclops.report.numbers import number, with_spread
from iclops.report.selection import select
from iclops.report.settings import Look
from iclops.report.summary import Findings, ModelFiles
from iclops.report.tables import Table, of_means, pivot
from iclops.report.wording import Words
from iclops.systems.diversity_warning import warning

_FEW_VALIDATION_TASKS = 20
_CLEARLY = 0.99
"""A model within 1% of the baseline's error has not beaten it."""
_DIVERGED = 10
_TESTED = "least_tested_length"


def warnings(metrics: pd.DataFrame, claimed: set[str]) -> list[str]:
    # Diversity is a matter of the transformers, which are the models that have a training loss.
    matters = len(select(metrics, "training_loss")) and "centraliser_dimension" not in claimed
    found = _diversity_warnings(metrics) if matters and select(metrics, "outputs").empty else []
    if len(stalled := select(metrics, "stalled")):
        found.append(
            f"A fit did not converge (seed {listed(map(str, stalled.seed.unique()))}), and gives "
            "no verdict. Raise train.steps."
        )
    if (worst := select(metrics, "relative_mse").value.max()) > _DIVERGED:
        found.append(
            f"In domain, a trained model's squared error is {number(worst, 2)} times that of "
            "answering 0. It diverges on some prompts, or its training has failed."
        )
    if (held := select(metrics, "validation_tasks").value.min()) < _FEW_VALIDATION_TASKS:
        found.append(
            "The learned prior's error bounds are calibrated on few validation tasks "
            f"({held:.0f}), so they may cover more or less than 90%."
        )
    peclet = select(metrics, "cell_peclet", shift="*")
    if len(over := peclet[peclet.value > 1]):
        shifts = listed(Words().value("shift", name) for name in over["shift"].unique())
        found.append(
            f"The cell Péclet number reaches {number(over.value.max(), 2)} ({shifts}). Above 1, "
            "the mesh cannot resolve a boundary layer. Elements then get diffusion along the flow, "
            "and without it the solution may swing. Refine the mesh to be nearer to the PDE."
        )
    return found


def _diversity_warnings(metrics: pd.DataFrame) -> list[str]:
    dimensions = select(metrics, "centraliser_dimension").value
    if dimensions.empty:
        return ["There is no diversity certificate for tasks of this size and kind."]
    gaps = metrics[metrics.metric.str.startswith("diversity_gap")].value
    text = warning(int(dimensions.max()), gaps.min())
    return [text] if text else []


def more_tables(metrics: pd.DataFrame, sweeps: list[str], look: Look) -> list[Table]:
    return basis_table(metrics, sweeps, look) + break_even_table(metrics, sweeps, look)


def basis_table(metrics: pd.DataFrame, sweeps: list[str], look: Look) -> list[Table]:
    """What the basis loses, beside the model's error within it and on the whole mesh."""
    if select(metrics, "basis_error").empty:
        return []
    names = "full_error", "error_in_basis", "basis_error"
    rows = pd.concat([select(metrics, name) for name in names])
    title = "The trained model's error in the basis of eigenfunctions, and on the whole mesh"
    keys = [*sweeps, "test_prompt_length"]
    return [of_means("basis", title, rows, keys, "metric", Words(look.labels))]


def break_even_table(metrics: pd.DataFrame, sweeps: list[str], look: Look) -> list[Table]:
    """How many pairs each model needs to do better than ignoring them."""
    errors = select(metrics, "relative_error", method=("transformer", "no_prompt"), shift="*")
    if "no_prompt" not in set(errors.method):
        return []
    exact = select(metrics, "break_even_length", shift="*")
    # Where one layer has an exact risk and no such length, there is none.
    layers = select(metrics, "worst_mse", shift="*")
    layers = layers[~layers["shift"].isin(select(metrics, "mse_in_basis", shift="*")["shift"])]
    # The table's rows go by model, so the baseline's errors are filed under each model too.
    tested = errors.assign(metric=_TESTED, scored=errors.method, method="transformer")
    floors = layers.assign(metric="break_even_length", value=float("nan"))
    rows = pd.concat([part for part in (tested, floors, exact) if len(part)])

    def cell(part: pd.DataFrame) -> str:
        if part.metric.iloc[0] == _TESTED:
            return _first_win(part)
        lengths = part.groupby("seed").value.first().astype(float)
        return "never" if lengths.isna().any() else with_spread(lengths.mean(), lengths.std())

    words = Words(look.labels)
    title = "The prompt length m from which the trained model beats ignoring the prompt"
    return [
        pivot("break-even", title, rows, ["shift", *(sweeps or ["method"])], "metric", cell, words)
    ]


def _first_win(rows: pd.DataFrame) -> str:
    means = rows.groupby(["test_prompt_length", "scored"]).value.mean().unstack()
    lengths = [number(length, 9) for length in means.index]
    wins = (means.transformer < _CLEARLY * means.no_prompt).tolist()
    if True not in wins:
        return f"none up to {lengths[-1]}"
    first = wins.index(True)
    return f"{lengths[0]} or fewer" if first == 0 and means.index[0] > 1 else lengths[first]


def write_extra_files(models: list[ModelFiles], out: Path) -> None:
    """Say what a PDE model's coordinates mean: where each unknown sits, or each mode's values."""
    arrays, about = load_weights(models[0][0] / MODEL)
    if "whole" not in about:
        return
    nodal, mesh = (
        NodalMesh.restore(arrays),
        WholeMesh.restore(section("whole", arrays), about["whole"]),
    )
    write_mesh(out / "mesh.vtu", nodal.points, nodal.blocks, {})
    nodes = mesh.elements.nodes
    header = list(letters := "xyz"[: nodes.shape[1]])
    if (modes := arrays.get("modes")) is None:
        rows = nodes[mesh.free // nodal.components]
    else:
        endings = [f"_{letter}" for letter in letters] if nodal.components > 1 else [""]
        header += [f"mode{k + 1}{end}" for k in range(modes.shape[1]) for end in endings]
        rows = np.hstack([nodes, *mesh.padded(modes.T).reshape(modes.shape[1], len(nodes), -1)])
    (out / "nodes.csv").write_text(as_csv(header, rows.tolist()))


FINDINGS = Findings(
    dimension=lambda arrays: len(arrays["frame.root"]),
    more_tables=more_tables,
    warnings=warnings,
    write_extra_files=write_extra_files,
)
