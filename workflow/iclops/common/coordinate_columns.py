"""Tell the columns of a table that are no coordinates of its samples: ids, labels and weights."""

import re
from collections.abc import Sequence

import numpy as np

from iclops.common.columns import Rows, Table, lined_up
from iclops.common.errors import IclopsError
from iclops.common.missing import check_outliers

WEIGHT = "a weight"

_LAST_WORD = r"(.* )?({})"
_ID = re.compile(
    _LAST_WORD.format(r"ids?|idx|index|row|no|nr|uid|barcode")
    + "|unnamed 0|(cell|sample|event|row)( ?(id|num|number))?"
)
_LABEL = re.compile(
    _LAST_WORD.format(r"class|labels?|clusters?|type|celltype|group|batch|category|species")
    + "|leiden|louvain|donor|patient|subject|replicate|condition|target"
)
_WEIGHT = re.compile(_LAST_WORD.format(r"weights?|wts?|wgt"))
_BODY = re.compile(r"(.* )?(height|length|bmi)( .*)?")
_TELLING_ROWS = 10


def other_than_coordinates(names: Sequence[str] | None, values: np.ndarray) -> dict[int, str]:
    """For each column that is no coordinate: `an id`, `a label` or `a weight`."""
    words = [_words(name) or name for name in names] if names else [None] * values.shape[1]
    is_of_bodies = _are_of_bodies(words)
    found, by_values = {}, {}
    for column, (name, numbers) in enumerate(zip(words, values.T, strict=True)):
        is_whole = np.array_equal(numbers, numbers.round())
        is_a_share = len(numbers) > 2 and numbers.min() >= 0 and abs(numbers.sum() - 1) < 1e-3
        is_named_weight = name and _WEIGHT.fullmatch(name) and numbers.min() >= 0
        if name == "" or (name and is_whole and _ID.fullmatch(name)):
            found[column] = "an id"
        elif name and is_whole and _LABEL.fullmatch(name):
            found[column] = "a label"
        elif is_named_weight and (is_a_share or not is_of_bodies):
            found[column] = WEIGHT
        elif len(numbers) >= _TELLING_ROWS and is_a_share:
            by_values[column] = WEIGHT
        elif len(numbers) >= _TELLING_ROWS and is_whole and _counts_rows(numbers):
            by_values[column] = "an id"
    # Where every column looks so, the table holds ranks or shares, and they are its coordinates.
    return found | by_values if len(by_values) < values.shape[1] else found


def _words(name: str) -> str:
    """`cellID` and `cell_id` are both `cell id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _counts_rows(numbers: np.ndarray) -> bool:
    return bool(len(np.unique(numbers)) == len(numbers) == np.ptp(numbers) + 1)


def check_are_coordinates(rows: Rows) -> None:
    for column, kind in other_than_coordinates(rows.names, rows.values).items():
        name = (rows.names and rows.names[column]) or rows.places[column] + 1
        raise IclopsError(
            f"{rows.where}: column {name} looks like {kind}, and "
            + ("weights are not supported" if kind == WEIGHT else "would be moved as a coordinate")
            + "; remove it, or rename it if it is a measurement"
        )


def sample_rows(table: Table, wanted: list[str] | None, width: int, alike: bool = False) -> Rows:
    """`lined_up`, for the samples of a distribution. Columns that are `wanted` are coordinates."""
    rows = lined_up(table, wanted, width, alike)
    if not (wanted and rows.names and [*map(_words, wanted)] == [*map(_words, rows.names)]):
        check_are_coordinates(rows)
    words = [_words(name) for name in table.names or []]
    for column, name in enumerate(words):  # passed over, weights would be ignored without a word
        if column not in rows.places and _WEIGHT.fullmatch(name) and not _are_of_bodies(words):
            raise IclopsError(
                f"{table.where}: column {name} looks like a weight, and weights are not supported; "
                "remove it to weigh all rows alike"
            )
    check_outliers(rows.values, rows.place)
    return rows


def _are_of_bodies(words: Sequence[str | None]) -> bool:
    """Beside a height or a length, a weight is a measurement."""
    return any(_BODY.fullmatch(each or "") for each in words)
