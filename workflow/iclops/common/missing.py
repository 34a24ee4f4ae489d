"""Numbers that stand in for a missing value."""

from collections.abc import Callable

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.notes import log

_LEAST_FILL = 1e15
_FAR = 30


def is_netcdf_fill(values: np.ndarray) -> np.ndarray:
    """9.96921e36, to three digits or more."""
    return (values > np.float64(9.965e36)) & (values < np.float64(9.975e36))


def check_values(rows: np.ndarray, place: Callable[[int, int], str]) -> None:
    """Refuse NaN, infinity, and a fill value such as netCDF's 9.97e36. `place` names a cell.

    A fill value is one huge number among ordinary ones, so data in huge units has none.
    """
    if (
        rows.dtype.kind != "f"
        or -_LEAST_FILL < float(rows.min()) <= float(rows.max()) < _LEAST_FILL
    ):
        return
    largest = np.maximum(rows.max(axis=0), -rows.min(axis=0))
    if not np.isfinite(largest).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise IclopsError(f"{place(row, column)}: {rows[row, column]} is not a finite number")
    for column in np.flatnonzero(largest.astype(np.float64) >= _LEAST_FILL).tolist():
        sizes = np.abs(rows[:, column])
        huge = sizes > 1e-9 * largest[column]
        stands_out = sizes[~huge].any() or is_netcdf_fill(largest[column])
        if stands_out and len(np.unique(sizes[huge])) <= 2:
            row = int(sizes.argmax())
            raise IclopsError(
                f"{place(row, column)}: {rows[row, column]:.3g} is far beyond the other values, "
                "like the fill value of a missing one; remove or replace it"
            )


def warn_of_codes(rows: np.ndarray, place: Callable[[int, int], str]) -> None:
    """Warn of a value such as −9999 that lies far from all others. It may be a true one."""
    for column, values in enumerate(rows.T):
        for row in (values.argmin(), values.argmax()):
            others = values[values != values[row]]
            if len(others) >= 10 and 0 < _FAR * np.ptp(others) < np.abs(others - values[row]).min():
                log.warning(
                    "%s: %g lies far from all other values; if it means 'missing', remove it",
                    *(place(row, column), values[row]),
                )
                return
