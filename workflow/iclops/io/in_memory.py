"""Take a user's arrays, tensors or DataFrames, and answer with a tensor if given one."""

import sys
from os import PathLike
from typing import Any

import numpy as np

from iclops.core.arrays import made_dense, real
from iclops.core.errors import IclopsError
from iclops.io.columns import Table, proper_names
from iclops.io.missing import cell_in, check_values


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_array(name: str, value: Any) -> np.ndarray:
    if isinstance(value, str | PathLike):
        raise IclopsError(f"{name} is a path; load the file, and give its array or table")
    if _is_tensor(value):
        value = value.detach().cpu().to_dense()
        value = (value.float() if value.element_size() < 4 else value).numpy(force=True)
    if hasattr(value, "data_vars"):
        raise IclopsError(f"{name} is an xarray Dataset; give one of its variables")
    if hasattr(value, "toarray"):
        value = made_dense(value, name)
    if hasattr(value, "columns") and all(dtype.kind in "iuf" for dtype in value.dtypes):
        value = value.to_numpy(np.float64, na_value=np.nan)  # pandas' nullable types
    try:
        return real(np.ma.asarray(value) if _may_be_masked(value) else np.asarray(value), name)
    except ValueError as error:
        raise IclopsError(f"{name}: its rows differ in length") from error


def _may_be_masked(value: Any) -> bool:
    rows = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(row, np.ma.MaskedArray) for row in rows)


def as_table(name: str, value: Any, dim: int) -> Table:
    """A DataFrame keeps the names of its columns, and so does one of its rows."""
    if isinstance(value, Table):
        return value
    if hasattr(value, "iloc") and (value.ndim == 2 or dim > 1):
        frame = value if value.ndim == 2 else value.to_frame().T.infer_objects()
        return Table(
            name,
            proper_names(frame.columns),
            len(frame),
            frame.shape[1],
            lambda chosen: as_rows(name, frame.iloc[:, chosen], len(chosen)),
            row_names=lambda: _row_names(frame),
        )
    rows = as_rows(name, value, dim)
    every = list(range(dim))
    return Table(name, None, len(rows), dim, lambda at: rows if at == every else rows[:, at])


def _row_names(frame: Any) -> list[str] | None:
    columns = [frame.index, *(frame.iloc[:, at] for at in range(frame.shape[1]))]
    named = (c for c in columns if c.dtype.kind == "O" or str(c.name).lower() in ("name", "id"))
    return next((list(map(str, each)) for each in named), None)


def as_rows(name: str, value: Any, dim: int) -> np.ndarray:
    """Finite float64 samples of shape (count, dim). A vector is one sample, unless dim is 1."""
    rows = as_array(name, value).astype(np.float64, copy=False)
    if not rows.size:
        raise IclopsError(f"{name} is empty; give at least one sample of {dim} numbers a row")
    if rows.ndim == 1:
        rows = rows[:, None] if dim == 1 else rows[None]
    if rows.ndim != 2 or rows.shape[1] != dim:
        raise IclopsError(f"{name}: expected one sample of {dim} numbers a row, got {rows.shape}")
    check_values(rows, cell_in(name))
    return rows


def like(given: Any, result: np.ndarray) -> Any:
    """A tensor on the same device if `given` is one, and otherwise the array."""
    if not _is_tensor(given):
        return result
    dtype = given.dtype if given.is_floating_point() else None
    answer = sys.modules["torch"].as_tensor(result, dtype=dtype, device=given.device)
    if answer.isinf().any():
        raise IclopsError(f"the answer is too large for {dtype}; pass tensors of torch.float64")
    return answer
