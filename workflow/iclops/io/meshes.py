"""Read a user's mesh through meshio: its nodes, its cells and its tags."""

from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import BETWEEN, CELL_NAMES, MeshFile, set_keys
from iclops.core.notes import counted, log
from iclops.io.mesh_checks import check_fills_once
from iclops.io.mesh_formats import parse_mesh
from iclops.io.mesh_tags import read_tags
from iclops.io.triangulation import triangulate

# The corners of each type of cell, in VTK's order. A polygon has no other nodes.
_CORNERS: dict[str, Any] = {
    "line": [0, 1],
    "triangle": [0, 1, 2],
    "quad": [0, 1, 2, 3],
    "pixel": [0, 1, 3, 2],
    "polygon": slice(None),
    "tetra": [0, 1, 2, 3],
    "hexahedron": list(range(8)),
    "voxel": [0, 1, 3, 2, 4, 5, 7, 6],
}


def read_mesh(path: Path) -> MeshFile:
    return mesh_file_of(path, parse_mesh(path))


def mesh_file_of(path: Path, mesh: Any) -> MeshFile:
    """From one of meshio's. In 2-D, larger cells are split into triangles."""
    dim = max((block.dim for block in mesh.cells if len(block)), default=0)
    if dim < 2:
        raise IclopsError(f"{path}: expected a mesh of 2-D or 3-D cells, and it has none")
    corners = {
        index: _corners(path, block, len(mesh.points))
        for index, block in enumerate(mesh.cells)
        if block.dim >= dim - 1 and len(block)
    }
    bulk = {index: each for index, each in corners.items() if mesh.cells[index].dim == dim}
    points = np.zeros((len(mesh.points), 3))
    points[:, : mesh.points.shape[1]] = mesh.points
    blocks = _without_repeats(mesh, bulk)
    used = np.unique(np.concatenate([nodes.ravel() for _, nodes, _ in blocks]))
    axes = _axes(path, points, used, dim)
    cells, owners = _cells(path, points[:, axes], [each for *_, each in blocks], dim)
    check_fills_once(path, points[:, axes], cells)
    materials, boundaries = read_tags(mesh, corners, cells, owners, dim)

    repeats = sum(map(len, bulk.values())) - sum(len(nodes) for _, nodes, _ in blocks)
    lower = sum(map(len, mesh.cells)) - sum(map(len, corners.values()))
    unused = len(points) - len(used)
    message = (
        counted(lower, "point") if dim == 2 else counted(lower, "line or point", "lines or points")
    )
    log.info(
        "%s: %s and %s%s%s%s%s",
        *(path, counted(len(used), "node"), counted(len(cells), *CELL_NAMES[cells.shape[1], dim])),
        "" if axes[:2] == [0, 1] else f" in the {'xy'[axes[0]]}-z plane",
        f"; passed over {counted(repeats, 'cell')} listed twice" if repeats else "",
        f"; passed over {counted(unused, 'node')} in no cell" if unused else "",
        f"; passed over {message}" if lower else "",
    )
    for kind, nodes, each in blocks:
        if nodes.shape[1] > each.shape[1] and kind not in BETWEEN:
            log.warning("%s: only the corners of its %s cells are used", path, kind)
    loose = len(points) - len(np.unique(np.concatenate([b.data.ravel() for b in mesh.cells])))
    if loose > 0.05 * len(used) + 2:
        log.warning("%s: %d nodes belong to no cell; is part of the mesh missing?", path, loose)
    return MeshFile(points, axes, [each[:2] for each in blocks], cells, materials, boundaries)


def _corners(path: Path, block: Any, nodes: int) -> np.ndarray:
    shape = next((shape for shape in _CORNERS if shape in block.type.lower()), None)
    if shape is None and block.dim == 1:
        shape = "line"
    if shape is None:
        raise IclopsError(
            f"{path}: cells of the type {block.type} are not supported; in 3-D, mesh it with "
            "tetrahedra alone or with hexahedra alone"
        )
    needed = 3 if shape == "polygon" else len(_CORNERS[shape])
    if block.data.shape[1] < needed:
        raise IclopsError(f"{path}: a cell has fewer than {needed} nodes; is the file cut short?")
    if not 0 <= block.data.min() <= block.data.max() < nodes:
        raise IclopsError(f"{path}: a cell refers to a node that the file does not have")
    return np.asarray(block.data, np.int64)[:, _CORNERS[shape]]


def _without_repeats(
    mesh: Any, corners: dict[int, np.ndarray]
) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """Each block's type, nodes and corners. Gmsh 2.2 lists a cell once for each of its groups."""
    keys = np.concatenate([set_keys(each) for each in corners.values()])
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    blocks = []
    for index, each in corners.items():
        kept, is_first = np.split(is_first, [len(each)])
        if kept.any():
            block = mesh.cells[index]
            blocks.append((block.type, np.asarray(block.data, np.int64)[kept], each[kept]))
    return blocks


def _axes(path: Path, points: np.ndarray, used: np.ndarray, dim: int) -> list[int]:
    """The coordinates that vary."""
    if not (finite := np.isfinite(points[used]).all(axis=1)).all():
        raise IclopsError(f"{path}: node {used[finite.argmin()] + 1} is not finite")
    if dim == 3:
        return [0, 1, 2]
    extent = np.ptp(points[used], axis=0)
    for axes in ([0, 1], [0, 2], [1, 2]):
        if np.delete(extent, axes).sum() <= 1e-7 * extent.max():
            return axes
    raise IclopsError(
        f"{path}: a 2-D mesh must lie in a plane of constant x, y or z. If this is the surface of "
        "a solid, mesh its volume; in Gmsh, put the volume in a physical group too"
    )


def _cells(
    path: Path, points: np.ndarray, blocks: list[np.ndarray], dim: int
) -> tuple[np.ndarray, np.ndarray]:
    """The cells to solve on, and for each the key of the file's cell that it is part of."""
    if dim == 3:
        if len({block.shape[1] for block in blocks}) > 1:
            raise IclopsError(f"{path}: it mixes tetrahedra and hexahedra; mesh it with one kind")
        cells = np.concatenate(blocks)
        return cells, set_keys(cells)
    parts = [triangulate(path, points, block) for block in blocks]
    cells = np.concatenate([triangles for triangles, _ in parts])
    owners = [set_keys(block)[origin] for block, (_, origin) in zip(blocks, parts, strict=True)]
    return cells, np.concatenate(owners)
