"""Read a Parquet file as pandas would."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from iclops.io.files import blamed
from iclops.io.sheet import Sheet


def read_parquet(path: Path) -> Sheet:
    """A column `a` of lists becomes the columns `a[0]`, `a[1]` and so on."""
    with blamed(path, "Parquet file"):
        table = parquet.ParquetFile(path).read()
        table.validate(full=True)
        index_names = [*(table.schema.pandas_metadata or {}).get("index_columns", []), "Unnamed: 0"]
        named = list(zip(table.column_names, table.columns, strict=True))
    index = {name: _plain(column) for name, column in named if name in index_names}
    flat = [pair for each in named if each[0] not in index for pair in _flattened(*each)]
    return Sheet(path, [name for name, _ in flat], [column for _, column in flat], index=index)


def _flattened(name: str, column: pa.ChunkedArray) -> list[tuple[str, Any]]:
    if not hasattr(column.type, "value_field") or not len(column):
        return [(name, _plain(column))]
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if (lengths != lengths[0]).any():  # it is refused only if it is used
        message = "lists of unequal length"
        return [(name, pa.chunked_array([[message] * len(column)]))]
    return [(f"{name}[{at}]", _plain(pc.list_element(column, at))) for at in range(lengths[0])]


def _plain(column: pa.ChunkedArray) -> np.ndarray | pa.ChunkedArray:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.to_numpy()
    text = ["" if value is None else str(value) for value in column.to_pylist()]
    return pa.chunked_array([text], pa.string())
