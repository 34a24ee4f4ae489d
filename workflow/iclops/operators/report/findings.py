"""What the summary of an operators experiment shows."""

import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd

from iclops.report.describing import either
from iclops.report.selection import at_length, leading_metric, select
from iclops.report.settings import Look
from iclops.report.summary import Findings, ModelFiles
from iclops.report.tables import Table, of_means, shown
from iclops.report.wording import Words

_MOST_HORIZONS = 6
_SPECTRUM = "spectrum_low", "spectrum_mid", "spectrum_high"


def is_of_part(metrics: pd.DataFrame) -> pd.Series:
    """Whether each row is that of one part of a mix."""
    return ~metrics.group.str.contains("^all$|^type-|^channel-|/channel-")


def more_tables(metrics: pd.DataFrame, sweeps: list[str], look: Look) -> list[Table]:
    """The errors by horizon, by band and by group, on the longest prompts."""
    table, metric = shown(at_length(metrics, "max"), look), leading_metric(metrics)
    longest = either(map(str, table.test_prompt_length.unique()))
    parts = table.group[is_of_part(table)].unique().tolist()
    words, tables = Words({"group": "Part", **look.labels}), []
    index = ["shift", *["group"] * bool(parts), "method", *sweeps]
    everywhere = {"method": "*", "shift": "*"}
    if "horizon" in table and (last := table.horizon.max()) > 1:
        horizons = [1, *range(last, 1, -last // _MOST_HORIZONS)]
        rows = select(table, metric, **everywhere, group=parts or "all", horizon=horizons)
        title = f"{words.metric(metric)} of rollouts from {longest} pairs"
        tables.append(of_means("rollouts", title, rows, index, "horizon", words))
    bands = [select(table, name, **everywhere, group=parts or "all") for name in _SPECTRUM]
    title = f"Relative error in each band of wavenumbers, one step ahead from {longest} pairs"
    tables.append(of_means("bands", title, pd.concat(bands), index, "metric", words))
    if table.group.nunique() > 1:
        metric = "vrmse" if metric == "vrmse" else "relative_l1"
        rows = select(table, metric, **everywhere, group="*")
        has_channels = rows.group.str.contains("channel-").any()
        noun = "part" if parts else "channel" if has_channels else "type"
        title = f"{words.metric(metric)} of each {noun} from {longest} pairs"
        words = Words({"group": noun.capitalize(), **look.labels})
        tables.append(of_means("groups", title, rows, ["shift", *sweeps, "group"], "method", words))
    return tables


def warnings(metrics: pd.DataFrame, claimed: set[str]) -> list[str]:
    """Without its 10⁻⁷, a channel's VRMSE could not be below its relative error."""
    vrmse, relative = (
        select(metrics, name, group="*").groupby("group").value.mean()
        for name in ("vrmse", "relative_error")
    )
    is_lower = (vrmse < 0.9 * relative.reindex(vrmse.index)).rename(index=str)
    channels = is_lower[is_lower.index.str.contains("channel-")]
    sentence = (
        "A field's variance is not far above the 10⁻⁷ that VRMSE adds to it, so vrmse and drift "
        "flatter every method. Save the data in larger units."
    )
    return [sentence] * bool((channels if len(channels) else is_lower).any())


def write_predictions(models: list[ModelFiles], out: Path) -> None:
    """As one .npz, in which a key starts with its model's swept values and seed."""
    if not (models[0].evaluation / "predictions.json").exists():
        return
    with zipfile.ZipFile(out / "predictions.npz", "w") as archive:
        for model in models:
            stem = ",".join(f"{column}={value}" for column, value in model.values.items())
            for file, place, key in json.loads((model.evaluation / "predictions.json").read_text()):
                if place == model.place:
                    with (
                        (model.evaluation / file).open("rb") as source,
                        archive.open(f"{stem}/{key}.npy", "w", force_zip64=True) as target,
                    ):
                        shutil.copyfileobj(source, target)


FINDINGS = Findings(
    dimension=lambda arrays: int(arrays["grid"].prod()),
    more_tables=more_tables,
    warnings=warnings,
    write_extra_files=write_predictions,
)
