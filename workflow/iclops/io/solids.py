"""Check that tetrahedra or hexahedra fill their domain exactly once."""

from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import FACETS, place, set_keys
from iclops.io.triangulation import check_distinct, refuse_wall

# Each corner with its three neighbours, which span a positive volume in VTK's order.
_FRAMES = {
    4: [[0, 1, 2, 3]],
    8: [[0, 1, 3, 4], [1, 2, 0, 5], [2, 3, 1, 6], [3, 0, 2, 7],
        [4, 7, 5, 0], [5, 4, 6, 1], [6, 5, 7, 2], [7, 6, 4, 3]],
}  # fmt: skip
_MIRRORED = {4: [0, 2, 1, 3], 8: [4, 5, 6, 7, 0, 1, 2, 3]}
_FLAT = 1e-12
"""The least volume of a frame, as a share of the cube of its longest side."""
_ROUNDING = 1e-4
"""The gap that counts as touching, as a share of a face's width."""
_NEIGHBOURS = 8


def check_fills_once(path: Path, points: np.ndarray, cells: np.ndarray) -> None:
    cells = _right_handed(path, points, cells)
    check_distinct(path, points[np.unique(cells)])
    local = FACETS[cells.shape[1], 3]
    faces = cells[:, local].reshape(-1, len(local[0]))
    _, first, which, counts = np.unique(
        set_keys(faces), return_index=True, return_inverse=True, return_counts=True
    )
    # Two cells on either side of a face go round it in opposite senses.
    rows, least = np.arange(len(faces)), faces.argmin(axis=1)
    senses = np.sign(faces[rows, (least + 1) % faces.shape[1]] - faces[rows, least - 1])
    wrong = (counts > 2) | (np.abs(np.bincount(which, senses)) > 1)
    if wrong.any():
        where = place(points[faces[first[wrong.argmax()]]].mean(axis=0))
        raise IclopsError(f"{path}: a cell is inverted, or cells overlap, at {where}")
    outer = first[counts == 1]
    _check_nothing_outside(path, points, faces[outer], cells[outer // len(local)][:, local])


def _right_handed(path: Path, points: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Programs differ in which way round they list a cell, so that alone is no fault."""
    shares = []
    for corner, *others in _FRAMES[cells.shape[1]]:
        sides = points[cells[:, others]] - points[cells[:, [corner]]]
        longest = np.linalg.norm(sides, axis=2).max(axis=1)
        shares.append(np.linalg.det(sides) / np.where(longest > 0, longest, 1) ** 3)
    least, most = np.min(shares, axis=0), np.max(shares, axis=0)
    is_flat, is_inverted = np.abs(shares).min(axis=0) <= _FLAT, least * most < 0
    if is_flat.any() or is_inverted.any():
        cell = (is_flat if is_flat.any() else is_inverted).argmax()
        message = "is flat, or has a flat corner" if is_flat[cell] else "is inverted at a corner"
        raise IclopsError(
            f"{path}: cell {cell + 1} {message}, at {place(points[cells[cell]].mean(axis=0))}; "
            "mesh that region again"
        )
    return np.where(least[:, None] > 0, cells, cells[:, _MIRRORED[cells.shape[1]]])


def _planes(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres of faces (…, corners, 3), and outward normals as long as twice their areas."""
    diagonals = corners[..., 2, :] - corners[..., 0, :], corners[..., -1, :] - corners[..., 1, :]
    return corners.mean(axis=-2), np.cross(*diagonals)


def _check_nothing_outside(
    path: Path, points: np.ndarray, faces: np.ndarray, owners: np.ndarray
) -> None:
    """No cell may lie just outside a face of the boundary. `owners` has the faces of its cell."""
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
            refuse_wall(path, centres[covered.argmax()])
