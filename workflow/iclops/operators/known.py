"""What a user's code gives beside a task's values: its conditions, its mask and its coordinates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.in_memory import as_array
from iclops.io.known_arrays import covered, side_by_side

FEWEST_SCATTERED = 8


def condition_of(where: str, name: str, value: Any, grid: tuple[int, ...]) -> np.ndarray:
    """A number, a field, or one of either for each example, as (examples or 1, grid…)."""
    array = as_array(f"{where}, {name}", value).astype(np.float64)
    if array.shape in ((), grid):
        return np.broadcast_to(array, (1, *grid))
    if array.ndim == 1 and grid[1:]:
        array = array.reshape(-1, *[1] * len(grid))
    if array.shape[1:] not in (grid, (1,) * len(grid)):
        raise IclopsError(
            f"{where}: the condition {name} has the shape {array.shape}; expected one number, "
            f"{grid}, or for each frame or pair {grid} or {(1,) * len(grid)}"
        )
    return np.broadcast_to(array, (len(array), *grid))


def conditions_of(
    where: str, fields: Mapping[str, np.ndarray], count: int, mask: np.ndarray | None
) -> np.ndarray:
    """The results of `condition_of` as one array, with one entry or at least `count`."""
    for name, each in fields.items():
        if 1 < len(each) < count:
            raise IclopsError(
                f"{where}: the condition {name} has {len(each)} entries, and {count} are needed"
            )
    read = [(name, each[..., None]) for name, each in fields.items()]
    return side_by_side(where, read, read[0][1].shape[1:-1], mask)


def given_mask(where: str, value: Any, grid: tuple[int, ...]) -> np.ndarray:
    mask = as_array(f"{where}, mask", value)
    if mask.shape != grid or mask.all():
        raise IclopsError(
            f"{where}: the mask must have the shape {grid}, and be true at the points to leave "
            f"out, which are not all. It has the shape {mask.shape}"
        )
    return mask != 0


def given_coordinates(where: str, value: Any, points: int, mask: np.ndarray | None) -> np.ndarray:
    """Of shape (points, directions). Masked ones may be anywhere, or NaN."""
    places = as_array(f"{where}, coordinates", value).astype(np.float64)
    if places.shape not in [(points,), *((points, n) for n in (1, 2, 3))]:
        raise IclopsError(
            f"{where}: the coordinates must have the shape ({points}, directions), with up to "
            f"three directions, and have {places.shape}"
        )
    places = covered(places.reshape(1, points, -1), mask)[0]
    check_points(where, places, mask)
    return places


def check_points(where: str, places: np.ndarray, mask: np.ndarray | None) -> None:
    """Whether functions can be interpolated from these coordinates, (points, directions)."""
    kept = places if mask is None else places[~mask]
    distinct = len(np.unique(kept, axis=0))
    if not np.isfinite(places).all():
        raise IclopsError(f"{where}: a coordinate is not finite")
    scaled = (kept - kept.mean(axis=0)) / (np.ptp(kept, axis=0) + 1e-300)
    if distinct < FEWEST_SCATTERED or np.linalg.matrix_rank(scaled) < places.shape[1]:
        raise IclopsError(
            f"{where}: scattered points must be {FEWEST_SCATTERED} at least, and must not all lie "
            "in one line or plane"
        )
    if places.shape[1] == 1 and distinct < len(kept):
        raise IclopsError(f"{where}: two points on the line have the same coordinate")
