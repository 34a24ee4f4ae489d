"""Tables of text, from which the report and the LaTeX are both made."""

from collections.abc import Callable
from math import inf
from typing import Any, TypedDict

import pandas as pd

from iclops.report.numbers import number, with_spread
from iclops.report.settings import Look
from iclops.report.wording import SCALES, Words

_ROUNDING = 1e-13


class Table(TypedDict):
    name: str
    """The end of its LaTeX label."""
    title: str
    header: list[str]
    rows: list[list[str]]
    keys: int
    """How many of the first columns say what a row is. The others hold numbers."""


def shown(metrics: pd.DataFrame, look: Look) -> pd.DataFrame:
    """The rows of the chosen methods, in their order. If none is here, the trained model's."""
    if not look.methods:
        return metrics
    parts = [metrics[metrics.method == method] for method in look.methods]
    return pd.concat(parts) if any(map(len, parts)) else metrics[metrics.method == "transformer"]


def of_means(
    name: str, title: str, rows: pd.DataFrame, index: list[str], across: str, words: Words
) -> Table:
    def cell(part: pd.DataFrame) -> str:
        values = part.value * SCALES.get(part.metric.iloc[0], 1)
        if values.max() == inf:
            return number(inf)
        if part.method.iloc[0] != "transformer" and 0 < values.abs().max() < _ROUNDING:
            return number(values.mean(), 1)  # the spread of rounding errors would only take room
        return with_spread(values.mean(), values.std())

    counts = sorted({len(set(seeds)) for _, seeds in rows.groupby(index, dropna=False).seed} or {0})
    seeds = " or ".join(map(str, counts))
    spread = "one seed" if counts == [1] else f"mean ± standard deviation over {seeds} seeds"
    return pivot(name, f"{title}: {spread}", rows, index, across, cell, words)


def pivot(
    name: str,
    title: str,
    rows: pd.DataFrame,
    index: list[str],
    across: str,
    cell: Callable[[pd.DataFrame], str],
    words: Words,
) -> Table:
    """A row for each combination of the `index` columns, and a column for each `across`."""
    rows = baselines_once(rows, index, across)
    index = [c for c in index if c != "shift" or set(rows[c]) != {"none"}]
    columns = rows[across].drop_duplicates().tolist()
    # Sorting by first appearance keeps the config's order.
    places = [pd.factorize(rows[column], use_na_sentinel=False)[0] for column in index]
    body = []
    for _, part in rows.groupby(places):
        cells = {column: cell(each) for column, each in part.groupby(across)}
        keys = [_key(column, part[column].tolist()[0], words) for column in index]
        body.append([*keys, *(cells.get(column, "") for column in columns)])
    names = [words.metric(c) if across == "metric" else words.setting(across, c) for c in columns]
    header = [*map(words.column, index), *names]
    return Table(name=name, title=title, header=header, rows=body, keys=len(index))


def _key(column: str, value: Any, words: Words) -> str:
    return "" if pd.isna(value) else words.value(column, value)


def baselines_once(rows: pd.DataFrame, index: list[str], across: str) -> pd.DataFrame:
    """Blank each setting of the model or its training that makes no difference to a baseline."""
    own = [c for c in index if c.partition("_")[0] in ("model", "train")]
    keys, parts = [*index, across, "seed"], []
    for method, part in rows.astype(dict.fromkeys(own, object)).groupby("method", sort=False):
        for idle in [] if method == "transformer" else [own, *([column] for column in own)]:
            values = part.groupby([key for key in keys if key not in idle], dropna=False).value
            if values.ngroups < len(part) and (values.nunique() == 1).all():
                part = part.assign(**dict.fromkeys(idle)).drop_duplicates(keys)
        parts.append(part)
    return pd.concat(parts) if parts else rows
