"""Times and places, which must be evenly spaced, and a periodic grid's repeated end point."""

from collections.abc import Sequence

import numpy as np

from iclops.core.errors import IclopsError

_UNEVEN = 0.01  # the share by which steps may differ, beyond their rounding
_MONTH = 365.25 / 12
_ENDS_AGREE = 0.05  # as a share of the step to an end's neighbour


def is_monotonic(values: np.ndarray) -> bool:
    return bool(np.all(np.diff(values) > 0) or np.all(np.diff(values) < 0))


def is_even(values: np.ndarray) -> bool:
    """Whether the values rise or fall in equal steps, to the digits that they were saved with."""
    steps = np.diff(exact := values.astype(np.float64))
    if not (np.isfinite(steps).all() and is_monotonic(exact)):
        return False
    if len(steps) < 2:
        return True
    step, unit = np.abs(steps).mean(), _rounding(values)
    if np.ptp(steps) <= _UNEVEN * step + min(unit, 0.11 * step):
        return True
    # Coarser rounding shows as two sizes of step that take turns, and never stray from the line.
    strays = values - np.linspace(float(values[0]), float(values[-1]), len(values))
    longer = np.count_nonzero(np.abs(steps) > step)
    take_turns = len(steps) >= 10 and 1 < longer < len(steps) - 1
    return bool(take_turns and max(np.ptp(steps), np.ptp(strays) / 1.5) <= 1.01 * unit <= step / 2)


def _are_months(times: np.ndarray) -> bool:
    """Whether the times are a number of calendar months apart, in days or a smaller unit."""
    for days in np.diff(times.astype(np.float64)) / np.array([[1], [24], [1440], [86400]]):
        months = np.round(days.mean() / _MONTH)
        if months and np.all((np.abs(days - months * _MONTH) < 2.5) & (days % 0.5 == 0)):
            return bool(months > 1 or days.max() <= 31)
    return False


def _rounding(values: np.ndarray) -> float:
    """How far rounding, to a number of decimals or to float32, can set two steps apart."""
    exact = values.astype(np.float64)
    decimals = next((n for n in range(12) if np.array_equal(exact, exact.round(n))), 16)
    is_single = np.array_equal(exact, exact.astype(np.float32))
    return max(10.0**-decimals, 2 * is_single * float(np.spacing(np.float32(abs(exact).max()))))


def frames_in_order(times: np.ndarray, where: str, take: slice) -> range:
    """The frames that `take` picks, counting from the earliest. They must be evenly spaced."""
    frames = range(len(times))
    frames = (frames[::-1] if len(times) and times[0] > times[-1] else frames)[take]
    taken = times[frames]
    steps = np.diff(taken.astype(np.float64))
    if len(late := np.flatnonzero(~(steps > 0))):
        before, frame = frames[late[0]], frames[late[0] + 1]
        raise IclopsError(
            f"{where}: frame {frame + 1} is at the time {times[frame]:.9g}, and frame {before + 1} "
            f"at {times[before]:.9g}; remove repeated frames, and put the rest in order"
        )
    if not (is_even(taken) or _are_months(taken)):
        raise IclopsError(
            f"{where}: its steps range from {steps.min():.3g} to {steps.max():.3g}, but frames "
            "must be equally far apart in time"
        )
    return frames


def direction_of(places: np.ndarray, where: str) -> int:
    """1 if a grid's coordinates rise along it, and −1 if they fall."""
    if not is_even(places):
        steps = np.diff(places.astype(np.float64))
        raise IclopsError(
            f"{where}: its steps range from {steps.min():.3g} to {steps.max():.3g}; interpolate "
            "onto an evenly spaced grid"
        )
    return 1 if places[-1] >= places[0] else -1


def mirrored_axes(directions: Sequence[int], others: Sequence[int]) -> list[int]:
    """The axes along which two grids run opposite ways. A direction of 0 is unknown."""
    pairs = zip(directions, others, strict=False)
    return [axis for axis, (ours, theirs) in enumerate(pairs) if ours * theirs < 0]


def has_equal_ends(functions: np.ndarray, axis: int) -> bool:
    gaps = functions.take(0, axis) - functions.take(-1, axis)
    return bool(np.abs(gaps).max() <= 1e-6 * np.ptp(functions))


def repeats_its_end(functions: np.ndarray, axis: int) -> bool:
    """Whether the last point of a periodic grid is its first again, as with `linspace(0, L)`.

    Ends are also equal where the functions are flat, or are mirrored about the gap between them.
    """
    points = np.moveaxis(functions, axis, 0).astype(np.float64)
    if len(points) < 5:
        return False

    def apart(first: int, second: int) -> float:
        return float(np.linalg.norm(points[first] - points[second]))

    step = min(apart(0, 1), apart(-1, -2))
    usual = np.linalg.norm(np.diff(points, axis=0)) / np.sqrt(len(points))
    if not (step > 0.01 * usual and (gap := apart(0, -1)) <= _ENDS_AGREE * step):
        return False
    if apart(1, -2) > max(0.1 * step, 10 * gap):
        return True
    # From an extremum on a point, two steps go 4 times as far as one; from one in the gap, 3 times.
    return gap <= 1e-3 * step and apart(0, 2) > 3.2 * apart(0, 1)
