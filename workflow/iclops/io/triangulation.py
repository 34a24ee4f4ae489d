"""Split polygons into triangles."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place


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
