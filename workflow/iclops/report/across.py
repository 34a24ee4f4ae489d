"""An overlay's rows, tables and claims, which span several experiments."""

import math

import pandas as pd

from iclops.core.errors import IclopsError
from iclops.report.numbers import measurement, number
from iclops.report.pairing import TEST_SET, UNPAIRED, ratios
from iclops.report.selection import EVERYTHING, required
from iclops.report.settings import Overlay
from iclops.report.statistics import interval
from iclops.report.tables import Table, of_means, pivot
from iclops.report.wording import Words

_USUAL_METRICS = ("relative_error", "l2_uvp", "mmd2")
_NO_SETTINGS = ("experiment", "seed", "test_prompt_length", "metric", "norm", "value", "stderr")


def chosen_rows(overlay: Overlay, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The overlay's rows. A column in `where` binds only the experiments that have it."""
    asker = f"the overlay '{overlay.name}'"
    shared = (m for m in _USUAL_METRICS if all(m in set(table.metric.unique()) for table in tables))
    if (metric := overlay.metric or next(shared, None)) is None:
        raise IclopsError(f"{asker}: its experiments share no metric")
    known, parts = {column for table in tables for column in table}, []
    for name, table in zip(overlay.experiments, tables, strict=True):
        # An experiment without rollouts has no such column, and yet its horizon is 1.
        lacking = known - {*table, "horizon"}
        where = {column: v for column, v in overlay.where.items() if column not in lacking}
        parts.append(required(table, metric, where, f"{asker}, experiment {name}"))
    return pd.concat(parts, ignore_index=True)


def no_prompt_rows(
    overlay: Overlay, tables: list[pd.DataFrame], rows: pd.DataFrame
) -> pd.DataFrame:
    """What ignoring the prompt scores on the same tasks, unless it is left out."""
    if "method" in overlay.where or rows.metric.iloc[0] not in ("relative_error", "relative_mse"):
        return rows[:0]
    if not all((table.method == "no_prompt").any() for table in tables):
        return rows[:0]
    where = overlay.where | {"method": ("no_prompt",)}
    return chosen_rows(overlay.model_copy(update={"where": where}), tables)


def steps_ahead(rows: pd.DataFrame) -> str:
    """Words to follow a metric's name, if all these rows have one horizon beyond the first."""
    horizons = set(rows.horizon.fillna(1)) if "horizon" in rows else {1}
    return f", {min(horizons):.0f} steps ahead," if len(horizons) == 1 and 1 not in horizons else ""


def telling_columns(rows: pd.DataFrame) -> list[str]:
    """The columns that tell lines apart: the experiment, and whatever varies within one."""
    settings = [
        c for c in rows if c not in (*_NO_SETTINGS, TEST_SET) and not c.startswith("shift_")
    ]
    counts = rows.groupby("experiment")[settings].nunique()
    return ["experiment", *(column for column in settings if counts[column].max() > 1)]


def overlay_tables(overlay: Overlay, rows: pd.DataFrame, words: Words) -> list[Table]:
    index, metric, first = telling_columns(rows), rows.metric.iloc[0], overlay.experiments[0]
    title = f"{words.metric(metric)}{steps_ahead(rows)} by test prompt length"
    tables = [of_means(metric, title, rows, index, "test_prompt_length", words)]
    if rows.experiment.nunique() == 1:
        return tables
    paired, remarks = ratios(rows, metric, EVERYTHING, {"experiment": first}, overlay.name)
    if (paired := paired.dropna(subset="value")).empty:
        return tables
    seeds = paired.seed.nunique()
    reference = words.value("experiment", first)
    if len(telling_columns(rows[rows.experiment == first])) > 1:
        reference += " (its least, where several rows match)"
    title = (
        f"{words.metric(metric, scaled=False)}{steps_ahead(rows)} over that of {reference}, "
        f"paired by seed{'' if any(UNPAIRED in r for r in remarks) else ' and task'}: "
        + (f"the mean of {seeds} seeds, with its 95% interval" if seeds > 1 else "one seed")
    )
    title = ". ".join([title, *(remark.rstrip(".") for remark in remarks)])
    return [*tables, pivot("ratio", title, paired, index, "test_prompt_length", _ratio, words)]


def _ratio(rows: pd.DataFrame) -> str:
    if len(rows) == 1 or rows.value.max() == math.inf:
        return number(rows.value.max())
    return measurement(*interval(rows.value.to_numpy(), (0, math.inf)))
