"""Tell coordinates from values in a table of functions that has no names."""

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import is_even, is_monotonic
from iclops.io.sheet import Sheet


def without_margins(
    sheet: Sheet, values: np.ndarray, points: int, are_frames: bool, is_transposed: bool
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The values of a table without names, and any coordinates down it and across it."""
    down = across = None
    has_header = len(values) > 1 and _is_a_margin(values[:, 1:], are_frames)
    if has_header and not (are_frames or is_transposed):
        raise IclopsError(
            f"{sheet.place(0)}: these evenly spaced numbers could be coordinates or a function; "
            "name the columns with words, as in x=0.1 or u1"
        )
    body = values[int(has_header) :]
    size = len(body) if is_transposed else body.shape[1]
    has_spare_column = not is_transposed and size == points + 1 and is_even(body[:, 0])
    is_closed = np.allclose(body[:, 0], body[:, -1])
    may_have_margin = (is_transposed or size != points) and not is_closed and len(body) > 1
    if may_have_margin and (has_spare_column or _is_a_margin(body.T, True)):
        down, values = body[:, 0], values[:, 1:]
    if has_header:
        across, values = values[0], values[1:]
    return values, down, across


def _is_a_margin(lines: np.ndarray, follow_each_other: bool) -> bool:
    """Whether the first line holds coordinates: it rises or falls, and is unlike the next line."""
    first = lines[0]
    if len(first) < 3 or len(lines) < 2 or not is_monotonic(first):
        return False
    if not follow_each_other:
        return is_even(first) and len(first) > 3 and not is_even(lines[1])
    jump, *others = np.linalg.norm(np.diff(lines, axis=0), axis=1)
    if jump > 3 * max(others, default=np.inf):
        return True
    is_alike = np.std(lines[1] - first) <= 0.5 * np.std(lines[1])
    return len(first) > 3 and is_even(first) and not is_alike
