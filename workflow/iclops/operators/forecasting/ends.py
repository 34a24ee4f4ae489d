"""Tell from frames whether each axis of their grid is periodic, or what walls it has.

The right ends continue the frames most smoothly, and so their modes describe them most briefly.
A **row** is a frame's values along the axis. Rows have the shape (frames, …, channels, points).
"""

from itertools import product

import numpy as np

from iclops.core.grids import has_equal_ends, repeats_its_end
from iclops.operators.equations.space import Line, Space, Wall
from iclops.operators.forecasting.prompt import LEAST_NOISE, noise_of
from iclops.operators.layout import Ends

_WALLS: dict[str, tuple[Wall, ...]] = {"periodic": (), "fixed": ("fixed",), "free": ("free",)}
# In nats for a row: what walls must gain to be believed, what a fixed wall's value costs, and how
# near a rival must come.
_FOR_PERIODIC, _FOR_A_VALUE, _CLOSE = 7.0, 1.0, 12.0


def likely_lines(frames: np.ndarray, axis: int, spacing: float, ends: Ends) -> list[Line]:
    """For frames (count, channels, grid…), the likely readings of an axis, with the best first.

    A periodic line has a point less than the frames if their last point repeats the first.
    """
    noise = np.maximum(noise_of(frames), (10 * LEAST_NOISE) ** 2)[:, None]
    rows = np.moveaxis(frames, (1, axis), (-2, -1))
    rows = rows - rows.mean(axis=(*range(rows.ndim - 2), -1))[:, None]
    points, costs, seamless = rows.shape[-1], {}, []
    if ends in ("auto", "periodic"):
        for count in range(points, points - 1 - _may_repeat(rows), -1):
            line, (seam, beside, slope) = Line(count, count * spacing), _seam(rows[..., :count])
            if seam < 3 * beside < 0.1 * slope:
                return [line]
            seamless += [line] if seam <= 3 * beside else []
            costs[line] = _cost(rows[..., :count], line, noise) - _FOR_PERIODIC
    kinds = _WALLS.get(ends, ("fixed", "free"))
    for low, high, on_walls in product(kinds, kinds, (True, False)):
        line = Line(points, (points - on_walls) * spacing, (low, high), on_walls)
        costs[line] = _cost(rows, line, noise) + _FOR_A_VALUE * sum(line.is_fixed)
    best, *others = sorted(costs, key=costs.__getitem__)
    close = [line for line in others if costs[line] < costs[best] + _CLOSE]
    return list(dict.fromkeys([best, *seamless[:1], *close]))


def _may_repeat(rows: np.ndarray) -> bool:
    """Flat ends are equal either way, and count as one on a grid such as that of 257 points."""
    gap, *steps = (np.linalg.norm(rows[..., n] - rows[..., n - 1]) for n in (0, 1, -1))
    usual = np.linalg.norm(np.diff(rows)) / np.sqrt(rows.shape[-1])
    is_clear = min(steps) > max(3 * gap, 0.01 * usual) or repeats_its_end(rows, -1)
    return bool(is_clear or (rows.shape[-1] % 2 and has_equal_ends(rows, -1)))


def joins_smoothly(rows: np.ndarray) -> bool:
    """Whether they are periodic, with or without a repeated end."""
    seams = _seam(rows), _seam(rows[..., :-1])
    return any(seam <= 3 * beside for seam, beside, _ in seams)


def _seam(rows: np.ndarray) -> list[float]:
    """With the ends joined: the usual fourth difference across the joint, beside it, and the slope.

    Unlike the modes, these are not drowned by a shock elsewhere, or in a few frames.
    """
    joined = np.concatenate([rows[..., -8:], rows[..., :8]], axis=-1)
    bends = np.diff(joined, 4)
    parts = bends[..., 4:8], np.delete(bends, np.s_[4:8], -1), np.diff(joined[..., :8])
    return [np.median(np.square(each).reshape(len(rows), -1).mean(axis=1)) ** 0.5 for each in parts]


def _cost(rows: np.ndarray, line: Line, noise: np.ndarray) -> float:
    """The nats that the modes take to describe a row, beyond its noise."""
    if any(is_fixed := line.is_fixed):
        values = _wall_values(rows, line).reshape(-1, len(noise), 2).mean(axis=0)[:, is_fixed]
        rows = rows - values[..., :1] - (values[..., -1:] - values[..., :1]) * line.places
    space = Space((line,))
    power = space.power(space.modes(rows)) / noise
    power = power.reshape(-1, *power.shape[-2:]).mean(axis=0)
    if line.walls:  # sines are pooled, since every second one may vanish by a symmetry
        power = (power + np.pad(power[:, 1:], [(0, 0), (0, 1)], "edge")) / 2
    else:  # with the negative wavenumbers
        power = np.hstack([power, power[:, 1 : (line.points + 1) // 2]])
    # Modes leave out the points on fixed walls, so what those hold is counted apart.
    held = rows[..., [-end for end in (0, 1) if line.held[end]]] ** 2 / noise
    strays = held.reshape(-1, *held.shape[-2:]).mean(axis=0) if held.size else 0
    return float(np.log1p(power).sum() / 2 + np.log1p(strays).sum()) / len(noise)


def _wall_values(rows: np.ndarray, line: Line) -> np.ndarray:
    """Each row's values on the two walls."""
    weights = np.array([1, 0, 0, 0] if line.on_walls else [35, -35, 21, -5], float)
    return np.stack([rows[..., :4], rows[..., :-5:-1]], axis=-2) @ (weights / weights.sum())


def space_of(frames: np.ndarray, lines: tuple[Line, ...]) -> Space:
    """With the values that the frames have on its fixed walls."""
    values = np.zeros((frames.shape[1], len(lines), 2))
    noise = np.maximum(noise_of(frames), LEAST_NOISE**2)[:, None]
    for axis, line in enumerate(lines):
        rows = np.moveaxis(frames, (1, 2 + axis), (-2, -1)).reshape(-1, len(noise), line.points)
        # A frame with a thin layer at the wall tells its value poorly.
        bends = np.diff(np.stack([rows[..., :4], rows[..., -4:]], axis=-2), 3)[..., 0]
        ends = np.average(_wall_values(rows, line), axis=0, weights=1 / (bends**2 + 100 * noise))
        is_clear = np.abs(ends) > 1e-4 + (3 if line.on_walls else 10) * np.sqrt(noise / len(rows))
        values[:, axis] = ends * is_clear * line.is_fixed
    return Space(lines, values if values.any() else None)
