"""Split cells into triangles, and check that these cover their domain exactly once.

Every edge that has one triangle only is part of the boundary. So cells that touch without sharing
their nodes would put a wall through the domain, and nothing else would show it.
"""

from itertools import pairwise
from pathlib import Path
from typing import NoReturn

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.core.notes import log

# Gaps between two walls, as shares of the length of an edge.
_ROUNDING = 1e-4
_NARROW = 2e-2


def _areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Twice the area of each triangle, negative if its corners run clockwise."""
    first, second = (points[triangles[..., k]] - points[triangles[..., 0]] for k in (1, 2))
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def triangulate(path: Path, points: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each cell into a fan of triangles, from its first corner that sees all the others.

    Gives the triangles, and the cell that each is part of.
    """
    corners = cells.shape[1]
    if corners == 3:
        return cells, np.arange(len(cells))
    fan = np.array([[0, k, k + 1] for k in range(1, corners - 1)], int).reshape(-1, 3)
    triangles, open_cells = cells[:, fan], np.arange(len(cells))
    for turn in range(corners):
        triangles[open_cells] = np.roll(cells[open_cells], -turn, axis=1)[:, fan]
        areas = _areas(points, triangles[open_cells])
        total = areas.sum(axis=1, keepdims=True)
        open_cells = open_cells[(areas * total <= 1e-9 * total**2).any(axis=1)]
    # What is left has straight corners on every side, or is far from convex.
    clipped = [_clip_ears(path, points, list(cell)) for cell in cells[open_cells]]
    fans = np.delete(triangles, open_cells, axis=0).transpose(1, 0, 2).reshape(-1, 3)
    of_fans = np.tile(np.delete(np.arange(len(cells)), open_cells), len(fan))
    of_clipped = np.repeat(open_cells, [len(each) for each in clipped] or 0)
    return np.concatenate([fans, *clipped]), np.concatenate([of_fans, of_clipped])


def _clip_ears(path: Path, points: np.ndarray, cell: list[int]) -> np.ndarray:
    """Cut off one corner after another, each a triangle that holds no other corner."""
    cell = list(dict.fromkeys(cell))  # a triangle may be stored as a quadrilateral
    where, triangles = place(points[cell].mean(axis=0)), list[list[int]]()
    fan = [[cell[0], *pair] for pair in pairwise(cell[1:])]
    total = _areas(points, np.array(fan, int).reshape(-1, 3)).sum()

    def is_ear(a: int, b: int, c: int) -> bool:
        sides = [[(a, b, p), (b, c, p), (c, a, p)] for p in cell if p not in (a, b, c)]
        inside = _areas(points, np.array(sides, int).reshape(-1, 3, 3)) * total > -1e-9 * total**2
        convex = _areas(points, np.array([a, b, c])) * total > 1e-9 * total**2
        return bool(convex and not inside.all(axis=1).any())

    while len(cell) > 2 or not triangles:
        ears = ([cell[k - 2], cell[k - 1], cell[k]] for k in range(len(cell) if cell[2:] else 0))
        if (ear := next((ear for ear in ears if is_ear(*ear)), None)) is None:
            raise IclopsError(f"{path}: the cell at {where} crosses itself, or has no area")
        triangles.append(ear)
        cell.remove(ear[1])
    return np.array(triangles)


def check_covers_once(path: Path, points: np.ndarray, triangles: np.ndarray) -> None:
    areas = _areas(points, triangles)
    flat = np.abs(areas) <= 1e-14 * np.abs(areas).max()
    if flat.any():
        where = place(points[triangles[flat.argmax()]].mean(axis=0))
        raise IclopsError(f"{path}: triangle {flat.argmax() + 1} has no area, at {where}")
    check_distinct(path, points[np.unique(triangles)])
    start, end = _boundary(
        path, points, np.where(areas[:, None] > 0, triangles, triangles[:, ::-1])
    )
    for gap in (_ROUNDING, _NARROW):
        if (wall := _wall(start, end, gap)) is None:
            continue
        if gap == _ROUNDING:
            refuse_wall(path, wall)
        log.warning("%s: near %s, a narrow gap acts as a boundary", path, place(wall))


def check_distinct(path: Path, points: np.ndarray) -> None:
    ordered = points[np.lexsort(points.T[::-1])]
    if (same := (ordered[1:] == ordered[:-1]).all(axis=1)).any():
        raise IclopsError(
            f"{path}: some nodes coincide, as at {place(ordered[same.argmax()])}, which would act "
            "as a boundary; merge them"
        )


def refuse_wall(path: Path, point: np.ndarray) -> NoReturn:
    raise IclopsError(
        f"{path}: near {place(point)}, cells overlap, or touch without sharing their nodes, which "
        "would act as a boundary. Merge the nodes; in Gmsh, join the parts with Coherence or "
        "BooleanFragments"
    )


def _boundary(
    path: Path, points: np.ndarray, triangles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the boundary's edges. Anticlockwise neighbours share an edge, reversed."""
    start, end = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    edges, first, counts = np.unique(
        start * len(points) + end, return_index=True, return_counts=True
    )
    if counts.max() > 1:
        edge = first[counts.argmax()]
        where = place((points[start[edge]] + points[end[edge]]) / 2)
        raise IclopsError(f"{path}: cells overlap, or one is folded over, at {where}")
    alone = ~np.isin(end * len(points) + start, edges, assume_unique=True)
    return points[start[alone]], points[end[alone]]


def _wall(start: np.ndarray, end: np.ndarray, gap: float) -> np.ndarray | None:
    """A place on the boundary that has a cell just outside it, if there is any."""
    along = end - start
    on_edge = np.concatenate([start + share * along for share in (0.29, 0.71)])
    outside = on_edge + gap * np.tile(along[:, ::-1] * [1, -1], (2, 1))
    covered = _winding_numbers(outside, start, end) != 0
    return on_edge[covered.argmax()] if covered.any() else None


def _winding_numbers(probes: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How many cells cover each probe: the signed count of the edges to the right of it."""
    order = np.argsort(probes[:, 1])
    low, high = np.searchsorted(probes[order, 1], np.sort([start[:, 1], end[:, 1]], axis=0))
    # Each edge is paired with the probes within its heights only.
    edge = np.repeat(np.arange(len(start)), high - low)
    probe = order[np.arange(len(edge)) + (high - np.cumsum(high - low))[edge]]
    along, offset = (end - start)[edge], probes[probe] - start[edge]
    rises = np.sign(along[:, 1])
    to_the_right = rises * (along[:, 0] * offset[:, 1] - along[:, 1] * offset[:, 0]) > 0
    return np.bincount(probe, rises * to_the_right, len(probes))
