"""Check that triangles, tetrahedra or hexahedra fill their domain exactly once.

Every facet that has one cell only is part of the boundary. So cells that touch without sharing
their nodes would put a wall through the domain, and nothing else would show it.
"""

from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import FACETS, place, set_keys
from iclops.core.notes import log

# Each corner with its neighbours, which span a positive volume in VTK's order.
_FRAMES = {
    3: [[0, 1, 2]],
    4: [[0, 1, 2, 3]],
    8: [[0, 1, 3, 4], [1, 2, 0, 5], [2, 3, 1, 6], [3, 0, 2, 7],
        [4, 7, 5, 0], [5, 4, 6, 1], [6, 5, 7, 2], [7, 6, 4, 3]],
}  # fmt: skip
_MIRRORED = {3: [2, 1, 0], 4: [0, 2, 1, 3], 8: [4, 5, 6, 7, 0, 1, 2, 3]}
_FLAT = 1e-12
"""The least volume of a frame, as a share of a square or a cube on its longest side."""
_ROUNDING, _NARROW = 1e-4, 2e-2
"""The gap that counts as touching, and one that gets a warning, as shares of a facet's width."""
_NEIGHBOURS = 8


def check_fills_once(path: Path, points: np.ndarray, cells: np.ndarray) -> None:
    cells, dim = _right_handed(path, points, cells), points.shape[1]
    _check_distinct(path, points[np.unique(cells)])
    local = FACETS[cells.shape[1], dim]
    facets = cells[:, local].reshape(-1, len(local[0]))
    outer = _outer(path, points, facets)
    if dim == 2:
        wall = _wall_in_plane(points[facets[outer]], _ROUNDING)
    else:
        wall = _wall_in_solid(points, facets[outer], cells[outer // len(local)][:, local])
    if wall is not None:
        raise IclopsError(
            f"{path}: near {place(wall)}, cells overlap, or touch without sharing their nodes, "
            "which would act as a boundary. Merge the nodes; in Gmsh, join the parts with "
            "Coherence or BooleanFragments"
        )
    if dim == 2 and (gap := _wall_in_plane(points[facets[outer]], _NARROW)) is not None:
        log.warning("%s: near %s, a narrow gap acts as a boundary", path, place(gap))


def _right_handed(path: Path, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Programs differ in which way round they list a cell, so that alone is no fault."""
    shares, dim = [], points.shape[1]
    for corner, *others in _FRAMES[cells.shape[1]]:
        sides = points[cells[:, others]] - points[cells[:, [corner]]]
        longest = np.linalg.norm(sides, axis=2).max(axis=1)
        shares.append(np.linalg.det(sides) / np.where(longest > 0, longest, 1) ** dim)
    least, most = np.min(shares, axis=0), np.max(shares, axis=0)
    is_flat, is_inverted = np.abs(shares).min(axis=0) <= _FLAT, least * most < 0
    if is_flat.any() or is_inverted.any():
        cell = (is_flat if is_flat.any() else is_inverted).argmax()
        message = "is flat, or has a flat corner" if is_flat[cell] else "is inverted at a corner"
        raise IclopsError(
            f"{path}: {'triangle' if dim == 2 else 'cell'} {cell + 1} {message}, at "
            f"{place(points[cells[cell]].mean(axis=0))}; mesh that region again"
        )
    return np.where(least[:, None] > 0, cells, cells[:, _MIRRORED[cells.shape[1]]])


def _check_distinct(path: Path, points: np.ndarray) -> None:
    ordered = points[np.lexsort(points.T[::-1])]
    if (same := (ordered[1:] == ordered[:-1]).all(axis=1)).any():
        raise IclopsError(
            f"{path}: some nodes coincide, as at {place(ordered[same.argmax()])}, which would act "
            "as a boundary; merge them"
        )


def _outer(path: Path, points: np.ndarray, facets: np.ndarray) -> np.ndarray:
    """The facets that have one cell. Two cells must go along a facet in opposite senses."""
    _, first, which, counts = np.unique(
        set_keys(facets), return_index=True, return_inverse=True, return_counts=True
    )
    rows, least, corners = np.arange(len(facets)), facets.argmin(axis=1), facets.shape[1]
    after, before = facets[rows, (least + 1) % corners], facets[rows, least - 1]
    senses = 1 - 2 * least if corners == 2 else np.sign(after - before)
    if (wrong := (counts > 2) | (np.abs(np.bincount(which, senses)) > 1)).any():
        where = place(points[facets[first[wrong.argmax()]]].mean(axis=0))
        raise IclopsError(f"{path}: a cell is inverted, or cells overlap, at {where}")
    return first[counts == 1]


def _wall_in_plane(edges: np.ndarray, gap: float) -> np.ndarray | None:
    """A place on the boundary that has a cell just outside it, if there is any."""
    start, end = edges[:, 0], edges[:, 1]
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


def _planes(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres of faces (…, corners, 3), and outward normals as long as twice their areas."""
    diagonals = corners[..., 2, :] - corners[..., 0, :], corners[..., -1, :] - corners[..., 1, :]
    return corners.mean(axis=-2), np.cross(*diagonals)


def _wall_in_solid(points: np.ndarray, faces: np.ndarray, owners: np.ndarray) -> np.ndarray | None:
    """A face of the boundary that has a cell just outside it. `owners` has its cell's faces."""
    from scipy.spatial import KDTree

    centres, normals = _planes(points[faces])
    # Off the centre, which is often where the edges of a finer neighbour run.
    shares = np.array([0.41, 0.33, 0.26, 0.17])[: faces.shape[1]]
    middles = centres + 0.02 * (shares @ points[faces] / shares.sum() - centres)
    probes = middles + _ROUNDING * normals / np.linalg.norm(normals, axis=1, keepdims=True) ** 0.5
    owner_centres, owner_normals = _planes(points[owners])
    for near in KDTree(centres).query(probes, min(_NEIGHBOURS, len(faces)))[1].T:
        heights = np.sum((probes[:, None] - owner_centres[near]) * owner_normals[near], axis=2)
        is_other = (owners[near] != owners).any(axis=(1, 2))
        if (covered := (heights < 0).all(axis=1) & is_other).any():
            return centres[covered.argmax()]
    return None
