"""Tell the columns of a table that are no coordinates of its samples: ids, labels and weights."""

import re
from collections.abc import Sequence

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.missing import check_outliers

WEIGHT, COUNTER = "a weight", "an id (a counter)"

_NUMBER = r"id|idx|index|no|nr|num|number"
_ID = re.compile(
    r"(.* )?(ids?|[fopu]id|uuid|barcode)|idx|index|unnamed 0"
    rf"|(cell|sample|event|object|particle|track|row)( ?({_NUMBER}))?"
)
_COUNTER = re.compile(rf".*id|(.* )?({_NUMBER}|row|key)|participant|respondent|user|case")
_LABEL = re.compile(
    r"((.* )?(class(es)?|labels?|clusters?|type|celltype|group|batch|category|species|leiden)"
    r"|louvain|matched|donor|patient|subject|replicate|condition|target|treatment|digit|outcome|sex|gender"
    r"|diagnosis|stage|site|cohort|status|fold|split|plate|region|lab|y (true|pred))"
    rf"( (\d+|res|code|{_NUMBER}))*"
)
_WEIGHT = re.compile(r"(.*(weights?|wts?|wgt)|ipw|w i)( (\d+|norm\w*|raw|final))?")
_SHARE = re.compile(r"w|p|prob\w*|mass|freq\w*|share|percent\w*")
_MEASURED = re.compile(
    r"(.* )?(height|length|bmi|(mol\w*|atomic|body|birth|dry|wet|net) ?w\w+)( .*)?"
)
_TELLING_ROWS = 10
_MOST_CODES, _MOST_CODE_COLUMNS = 100, 20


def other_than_coordinates(
    names: Sequence[str] | None, columns: dict[int, np.ndarray], is_sample: bool = True
) -> dict[int, str]:
    """For each column that is no coordinate, by its place: an id, a label or a weight.

    Values alone tell only in a sample. Points that a user has chosen may lie on any lattice.
    """
    words = [_words(name) or name for name in names or ()]
    found, by_values = {}, {}
    for column, numbers in columns.items():
        if words and (kind := _by_name(words[column], words, numbers)):
            found[column] = kind
        elif is_sample and (kind := _by_values(numbers)):
            by_values[column] = kind
    # Where every column looks so, the table holds ranks or shares, and they are its coordinates.
    return found | by_values if len(by_values) < len(columns) else found


def kinds_of_columns(
    names: Sequence[str] | None, columns: dict[int, np.ndarray | None]
) -> dict[int, str]:
    """The same, for columns that may be text (None) or have gaps (NaN)."""
    words = [_words(name) for name in names or ()]
    found, sound = {}, {}
    for place, values in columns.items():
        name = words[place] if words else "?"
        if values is None:
            found[place] = "text"
        elif name != "w" and _names_a_weight(name, words):  # so that a faulty one is named
            found[place] = WEIGHT
        elif np.isfinite(values).all():
            sound[place] = values
        elif _are_whole(values) and (_LABEL.fullmatch(name) or _ID.fullmatch(name)):
            found[place] = "a label"
    return found | other_than_coordinates(names, sound)


def annotations_among(
    names: Sequence[str], columns: dict[int, np.ndarray], firsts: np.ndarray | int
) -> list[int]:
    """The columns that describe a batch's rows and suffer no batch effect: times, codes, constants.

    `firsts` is the first row of each row's batch. Where whole numbers abound, they are counts.
    """
    whole = [place for place, values in columns.items() if _are_whole(values)]
    fractional = len(columns) - len(whole)
    has_codes = fractional > 0 and len(whole) <= max(_MOST_CODE_COLUMNS, fractional)

    def is_code(values: np.ndarray) -> bool:
        return 0 < len(np.unique(values[np.isfinite(values)])) <= min(_MOST_CODES, len(values) / 3)

    return [
        place
        for place, values in columns.items()
        if _words(names[place]) == "time"
        or (values == values[firsts]).all()
        or (has_codes and place in whole and is_code(values))
    ]


def _are_whole(numbers: np.ndarray) -> bool:
    return np.array_equal(numbers, numbers.round(), equal_nan=True)


def is_share_of_all(numbers: np.ndarray) -> bool:
    return any(_adds_up_to(numbers, total) for total in (1, 100, len(numbers)))


def _by_name(name: str, names: Sequence[str], numbers: np.ndarray) -> str | None:
    """`names` are those of all the columns."""
    if not name:
        return "an id"
    if _are_whole(numbers):
        distinct = len(np.unique(numbers))
        is_class = name == "y" and "x" not in names and distinct <= min(20, len(numbers) / 3)
        if _LABEL.fullmatch(name) or is_class:
            return "a label"
        if _ID.fullmatch(name) or (_COUNTER.fullmatch(name) and distinct == len(numbers)):
            return "an id"
        if name in ("count", "counts", "freq", "frequency") and numbers.min() >= 0:
            return WEIGHT
    if is_share_of_all(numbers) and (_WEIGHT.fullmatch(name) or _SHARE.fullmatch(name)):
        return WEIGHT
    return WEIGHT if _names_a_weight(name, names) and numbers.min() >= 0 else None


def _by_values(numbers: np.ndarray) -> str | None:
    """An id is whole numbers that are consecutive in any order, or rise from row to row."""
    if len(numbers) < _TELLING_ROWS:
        return None
    if _adds_up_to(numbers, 1):
        return WEIGHT
    if not _are_whole(numbers):
        return None
    return (
        COUNTER if (np.diff(np.sort(numbers)) == 1).all() or (np.diff(numbers) > 0).all() else None
    )


def _names_a_weight(name: str, names: Sequence[str]) -> bool:
    """Beside a height, a weight is a measurement, and beside v, z or h, w is a coordinate."""
    if name == "w":
        return {"v", "z", "h"}.isdisjoint(names)
    return bool(_WEIGHT.fullmatch(name)) and not any(map(_MEASURED.fullmatch, names))


def _adds_up_to(numbers: np.ndarray, total: float) -> bool:
    return bool(len(numbers) > 2 and numbers.min() >= 0 and abs(numbers.sum() / total - 1) < 1e-3)


def _words(name: str) -> str:
    """`cellID` and `cell_id` are both `cell id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def sample_rows(
    table: Table, wanted: list[str] | None, width: int, alike: bool = False, is_sample: bool = True
) -> Rows:
    """`lined_up`, for the samples of a distribution. Columns that are `wanted` are coordinates."""
    rows = lined_up(table, wanted, width, alike)
    if not (wanted and rows.names and [*map(_words, wanted)] == [*map(_words, rows.names)]):
        others = other_than_coordinates(rows.names, dict(enumerate(rows.values.T)), is_sample)
        for column, kind in others.items():
            name = (rows.names and rows.names[column]) or rows.places[column] + 1
            raise IclopsError(
                f"{rows.where}: column {name} looks like {kind}, and "
                + (
                    "this model takes no weights"
                    if kind == WEIGHT
                    else "would be moved as a coordinate"
                )
                + "; remove it, or rename it if it is a measurement"
            )
    words = [_words(name) for name in table.names or []]
    for column, name in enumerate(words):  # passed over, weights would be ignored without a word
        if column not in rows.places and _names_a_weight(name, words):
            raise IclopsError(
                f"{table.where}: column {name} looks like a weight, and this model takes no "
                "weights; remove it to weigh all rows alike"
            )
    check_outliers(rows.values, rows.place)
    return rows
