"""Read samples in groups: from a table with a group column, or from an .npz of groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from iclops.core.arrays import real
from iclops.core.errors import IclopsError
from iclops.core.groups import FEWEST_ROWS, GroupedRows
from iclops.core.notes import counted, listed, log
from iclops.core.settings import MAX_DIM
from iclops.io.missing import cell_in, check_values
from iclops.io.numpy_files import read_numpy_file
from iclops.io.splits import class_labels
from iclops.io.tables import LabelledRows, read_labelled


def read_groups(
    path: Path, group_column: str, label_column: str | None, feature_columns: Sequence[str]
) -> GroupedRows:
    if path.suffix.lower() != ".npz":
        rows = read_labelled(path, group_column, feature_columns, label_column)
    elif label_column or feature_columns:
        raise IclopsError(f"{path}: label_column and feature_columns apply to tables only")
    else:
        rows = _read_arrays(path)
    names, groups, sizes = np.unique(rows.labels, return_inverse=True, return_counts=True)
    if sizes.min() < FEWEST_ROWS:
        raise IclopsError(
            f"{path}: the group '{names[sizes.argmin()]}' has {counted(sizes.min(), 'row')}, "
            f"and needs at least {FEWEST_ROWS}"
        )
    if (width := rows.values.shape[1]) > MAX_DIM:
        raise IclopsError(f"{path}: {width} columns; the limit is {MAX_DIM}")
    log.info(
        "%s: %s of %s%s, in %s (%s)%s",
        *(path, counted(len(groups), "row"), counted(width, "column")),
        f" ({listed(rows.names)})" if rows.names else "",
        *(counted(len(names), "group"), listed(names)),
        f"; passed over {', '.join(rows.passed_over)}" if rows.passed_over else "",
    )
    labels = rows.second_labels
    if labels is not None:
        labels = np.unique(labels, return_inverse=True)[1]
    return GroupedRows(rows.values, groups, names.tolist(), labels, rows.names)


def _read_arrays(path: Path) -> LabelledRows:
    """A group is the array NAME_x, with labels in NAME_y. An array of text names the columns."""
    arrays = read_numpy_file(path)
    samples = {
        key.removesuffix("_x"): real(arrays.pop(key), f"{path}, {key}").astype(np.float64)
        for key in list(arrays)
        if key.endswith("_x")
    }
    if not samples:
        raise IclopsError(
            f"{path}: expected an array NAME_x for each group; found {listed(arrays)}"
        )
    first, *_ = samples
    for name, values in samples.items():
        if values.ndim != 2 or not values.size or values.shape[1:] != samples[first].shape[1:]:
            raise IclopsError(
                f"{path}: {name}_x has the shape {values.shape}; each group needs one sample a "
                "row, and the same columns"
            )
        check_values(values, cell_in(f"{path}, {name}_x"))
    labels = None
    if any(f"{name}_y" in arrays for name in samples):
        labels = np.concatenate([_labels(path, arrays, n, len(x)) for n, x in samples.items()])
    shape = samples[first].shape[1:]
    texts = [key for key, each in arrays.items() if each.dtype.kind == "U" and each.shape == shape]
    columns = arrays.pop(texts[0]).tolist() if len(texts) == 1 else None
    groups = np.repeat(list(samples), [len(values) for values in samples.values()])
    passed_over = [f"the arrays {listed(arrays)}"] if arrays else []
    return LabelledRows(np.concatenate([*samples.values()]), groups, columns, passed_over, labels)


def _labels(path: Path, arrays: dict[str, np.ndarray], name: str, count: int) -> np.ndarray:
    """Take a group's labels out of the arrays."""
    given = arrays.pop(f"{name}_y", np.empty(0)).ravel()
    if len(given) != count:
        raise IclopsError(f"{path}: {name}_x has {count} rows, and {name}_y {len(given)} labels")
    return class_labels(given, lambda row: f"{path}, {name}_y, row {row + 1}")
