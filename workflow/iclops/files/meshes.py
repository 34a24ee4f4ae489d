"""Read a user's 2-D mesh through meshio."""

from pathlib import Path
from typing import Any

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.notes import counted, log
from iclops.files.mesh_formats import parse_mesh
from iclops.files.triangulation import check_covers_once, triangulate

# The corners of each type of cell, in their order around it. A polygon has no other nodes.
_CORNERS = {
    "triangle": [0, 1, 2],
    "quad": [0, 1, 2, 3],
    "pixel": [0, 1, 3, 2],
    "polygon": slice(None),
}


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The nodes (count, 2) and the triangles (count, 3), into which larger cells are split.

    Nodes keep their order, and those that are no cell's corner are left out.
    """
    mesh = parse_mesh(path)
    surfaces = [block for block in mesh.cells if block.dim == 2 and len(block)]
    if not surfaces or any(block.dim == 3 for block in mesh.cells):
        raise IclopsError(f"{path}: expected a 2-D mesh of triangles, quadrilaterals or polygons")
    if any(block.data.shape[1] < 3 for block in surfaces):
        raise IclopsError(f"{path}: a cell has fewer than three nodes; is the file cut short?")
    if not all(0 <= block.data.min() <= block.data.max() < len(mesh.points) for block in surfaces):
        raise IclopsError(f"{path}: a cell refers to a node that the file does not have")
    blocks = _without_repeats([_corners(path, block) for block in surfaces])
    used = np.unique(np.concatenate([block.ravel() for block in blocks]))
    points, plane = _in_plane(path, mesh.points[used].astype(np.float64), used)
    parts = [triangulate(path, points, np.searchsorted(used, block)) for block in blocks]
    triangles = np.concatenate(parts)
    check_covers_once(path, points, triangles)

    repeats = sum(map(len, surfaces)) - sum(map(len, blocks))
    loose = len(mesh.points) - len(np.unique(np.concatenate([b.data.ravel() for b in mesh.cells])))
    remarks = {
        f"{counted(repeats, 'cell')} listed twice": repeats,
        f"{counted(len(mesh.points) - len(used), 'node')} at no corner": len(mesh.points)
        - len(used),
    }
    log.info(
        "%s: %s and %s%s%s",
        *(path, counted(len(points), "node"), counted(len(triangles), "triangle")),
        "" if plane == "xy" else f" in the {'-'.join(plane)} plane",
        "".join(f"; passed over {text}" for text, count in remarks.items() if count),
    )
    if loose > 0.05 * len(used) + 2:
        log.warning("%s: %d nodes belong to no cell; is part of the mesh missing?", path, loose)
    return points, triangles


def _corners(path: Path, block: Any) -> np.ndarray:
    shape = next((shape for shape in _CORNERS if shape in block.type.lower()), None)
    if shape is None:
        raise IclopsError(f"{path}: cells of the type {block.type} are not supported")
    return np.asarray(block.data, np.int64)[:, _CORNERS[shape]]  # type: ignore[index]


def _without_repeats(blocks: list[np.ndarray]) -> list[np.ndarray]:
    """Gmsh's format 2.2 lists a cell once for each physical group that it is in."""
    blocks = list(blocks)
    for size in {block.shape[1] for block in blocks}:
        alike = [index for index, block in enumerate(blocks) if block.shape[1] == size]
        cells = np.sort(np.concatenate([blocks[index] for index in alike]), axis=1)
        order = np.lexsort(cells.T)
        is_first = np.ones(len(cells), bool)
        is_first[order[1:]] = np.diff(cells[order], axis=0).any(axis=1)
        for index in alike:
            kept, is_first = np.split(is_first, [len(blocks[index])])
            blocks[index] = blocks[index][kept]
    return [block for block in blocks if len(block)]


def _in_plane(path: Path, points: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, str]:
    """The two coordinates that vary, and their names."""
    if not np.isfinite(points).all():
        node = numbers[np.isfinite(points).all(axis=1).argmin()]
        raise IclopsError(f"{path}: node {node + 1} is not finite")
    extent = np.ptp(points, axis=0)
    for axes in ([0, 1], [0, 2], [1, 2])[: 2 * len(extent) - 3]:
        if np.delete(extent, axes).sum() <= 1e-7 * extent.max():
            return points[:, axes], "".join("xyz"[axis] for axis in axes)
    raise IclopsError(f"{path}: the mesh must lie in a plane of constant x, y or z")
