"""Divide rows of the metrics by their partners, which have the same seed and the same tasks."""

from typing import Any, NamedTuple

import pandas as pd

from iclops.report.selection import EVERYTHING, of_whole_seeds, required, select, sweep_of

TEST_SET = "test_set"
"""A column of an overlay's rows, which is equal where the test tasks and prompts are the same."""
UNPAIRED = "The test tasks differ, so the rows are paired by seed alone."

_OTHERS = {"experiment", "model"}
_ALWAYS_PAIRED = ("seed", "method", "shift", "group", "test_prompt_length")


class Ratios(NamedTuple):
    rows: pd.DataFrame
    """`value` is the ratio. It is NaN where there is no partner, or none that is positive."""
    remarks: list[str]


def ratios(
    metrics: pd.DataFrame, metric: str, where: dict[str, Any], over: dict[str, Any], asker: str
) -> Ratios:
    rows = required(metrics, metric, where, asker)
    partners = of_whole_seeds(_partners(metrics, metric, where, over, asker))
    if _OTHERS & (over.keys() - where.keys()):
        rows = rows.drop(partners.index, errors="ignore")  # nothing is set against itself
    if "experiment" not in rows or rows.experiment.nunique() < 2:
        return _divided(rows, partners, over)
    # Each experiment shares its own seeds, settings and tasks with the partners.
    parts = {
        n: _divided(part, partners, over) for n, part in rows.groupby("experiment", sort=False)
    }
    remarks = [f"{name}: {text}" for name, part in parts.items() for text in part.remarks]
    return Ratios(pd.concat(part.rows for part in parts.values()), remarks)


def _divided(rows: pd.DataFrame, partners: pd.DataFrame, over: dict[str, Any]) -> Ratios:
    remarks = []
    if lone := sorted(set(rows.seed) ^ set(partners.seed)):
        remarks.append(f"Seeds without a partner are left out: {', '.join(map(str, lone))}.")
        rows = rows[~rows.seed.isin(lone)]
    ours = rows
    if any(column.startswith("shift_") for column in over):  # these are points of one shift
        ours, partners = (each.assign(shift=sweep_of(each["shift"])) for each in (rows, partners))
    keys = [
        column
        for column in rows.columns.difference(["value", "stderr", *over])
        if column in _ALWAYS_PAIRED or _is_shared(ours[column], partners[column])
    ]
    if TEST_SET in rows and TEST_SET not in keys:
        remarks.append(UNPAIRED)
    least = partners.groupby(keys, dropna=False).value.min().rename("least").reset_index()
    divisors = ours[keys].merge(least, how="left", on=keys).least.to_numpy()
    if pd.isna(divisors).any():
        remarks.append("A row has no partner with its settings, shift and prompt length.")
    if (divisors <= 0).any():
        remarks.append("A divisor is not positive.")
    return Ratios(rows.assign(value=rows.value.where(divisors > 0) / divisors), remarks)


def _partners(
    metrics: pd.DataFrame, metric: str, where: dict[str, Any], over: dict[str, Any], asker: str
) -> pd.DataFrame:
    """A setting in `where` does not bind partners that lack it, as another model or shift may."""

    def binds(column: str) -> bool:
        if column in _ALWAYS_PAIRED:
            return True
        return not select(metrics, metric, **EVERYTHING | {column: where[column]} | over).empty

    binding = {column: where[column] for column in filter(binds, where)}
    return required(metrics, metric, binding | over, asker)


def _is_shared(ours: pd.Series, theirs: pd.Series) -> bool:
    """Rows are paired on a setting, unless the partners have just one value or only other ones."""
    found = ours.isin(theirs.unique())
    return bool(found.all() or (found.any() and theirs.nunique(dropna=False) > 1))
