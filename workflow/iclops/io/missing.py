"""Numbers that stand in for a missing value."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log

_LEAST_FILL = 1e15
_CODE = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-3276[78]")
_APART, _FAR = 3, 30  # times the range of the other values


def is_netcdf_fill(values: np.ndarray) -> np.ndarray:
    """9.96921e36, to three digits or more."""
    return (values > np.float64(9.965e36)) & (values < np.float64(9.975e36))


def cell_in(where: str) -> Callable[[int, int], str]:
    """Names the cells of an array of samples."""
    return lambda row, column: f"{where}, row {row + 1}, column {column + 1}"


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
        raise IclopsError(
            f"{place(row, column)}: {rows[row, column]} is not a finite number"
            + (", or is masked or a fill value" if np.isnan(rows[row, column]) else "")
        )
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


def refuse_codes(rows: np.ndarray, place: Callable[[int, int], str]) -> None:
    """Refuse a usual code for a missing value, such as −9999, that lies apart from all others."""
    for row, column in _extremes(rows):
        value = rows[row, column]
        if _CODE.fullmatch(f"{value:.7g}") and _lies_apart(rows[:, column], value, _APART):
            raise IclopsError(
                f"{place(row, column)}: {value:.7g} lies far from all other values, like the code "
                "of a missing one; remove or replace it"
            )


def refuse_blank_end(frames: np.ndarray, place: Callable[[int], str]) -> None:
    """Refuse frames that turn to one value all at once, as the rest of a preallocated array is."""
    flat = frames.reshape(len(frames), -1)
    if not ((blank := flat[-1, 0]) == flat[-1]).all() or not np.ptp(flat, axis=1).any():
        return
    departures = np.abs(flat - np.float64(blank))
    last = int(np.flatnonzero(departures.any(axis=1)).max(initial=0))
    if np.median(departures[last]) > 1e-3 * departures.max():
        raise IclopsError(
            f"{place(last + 1)}: from here on, every value is {blank + 0:g}, as if the frames had "
            "never been written; save the finished part"
        )


def check_outliers(rows: np.ndarray, place: Callable[[int, int], str]) -> None:
    """Refuse codes, and warn of any other value that lies far from all the rest."""
    refuse_codes(rows, place)
    for row, column in _extremes(rows):
        if _lies_apart(rows[:, column], rows[row, column], _FAR):
            log.warning(
                "%s: %g lies far from all other values; if it means 'missing', remove it",
                *(place(row, column), rows[row, column]),
            )
            return


def _extremes(rows: np.ndarray) -> Iterator[tuple[int, int]]:
    for column, values in enumerate(rows.T):
        yield from ((values.argmin(), column), (values.argmax(), column))


def _lies_apart(values: np.ndarray, value: float, ranges: float) -> bool:
    others = values[values != value].astype(np.float64)
    return len(others) >= 10 and 0 < ranges * np.ptp(others) < np.abs(others - value).min()
