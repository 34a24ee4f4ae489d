"""Read a user's 2-D mesh through meshio."""

import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

from iclops.common.errors import IclopsError

_TRIANGLES_OF = {"triangle": [[0, 1, 2]], "quad": [[0, 1, 2], [0, 2, 3]]}


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The nodes (count, 2) and the triangles (count, 3), with each quadrilateral split in two.

    Nodes keep their order, and those that no cell uses are left out.
    """
    import meshio

    chatter = io.StringIO()
    try:
        # meshio prints its complaints and exits, and its parsers raise whatever they run into.
        with redirect_stdout(chatter), redirect_stderr(chatter):
            mesh = meshio.read(path)
    except (Exception, SystemExit) as error:
        said = " ".join(chatter.getvalue().split()) or f"{type(error).__name__}: {error}"
        raise IclopsError(f"{path}: meshio cannot read this mesh ({said})") from error
    blocks = [
        block.data[:, corners]
        for block in mesh.cells
        for corners in _TRIANGLES_OF.get(block.type.rstrip("0123456789"), [])
    ]
    if not blocks or any(block.dim == 3 for block in mesh.cells):
        raise IclopsError(f"{path}: expected a 2-D mesh of triangles or quadrilaterals")
    if not all(0 <= block.min() <= block.max() < len(mesh.points) for block in blocks):
        raise IclopsError(f"{path}: a cell refers to a node that the file does not have")
    used, triangles = np.unique(np.concatenate(blocks), return_inverse=True)
    points, triangles = mesh.points[used].astype(np.float64), triangles.reshape(-1, 3)
    if not np.isfinite(points).all():
        node = used[np.isfinite(points).all(axis=1).argmin()]
        raise IclopsError(f"{path}: node {node + 1} is not finite")
    if np.ptp(points[:, 2:], axis=0).sum() > 1e-9 * np.ptp(points):
        raise IclopsError(f"{path}: the mesh must lie in a plane of constant z")
    if len(np.unique(points, axis=0)) < len(points):
        raise IclopsError(f"{path}: some nodes coincide, which would act as a boundary; merge them")
    areas = np.abs(np.linalg.det(np.diff(points[triangles, :2], axis=1)))
    flat = areas <= 1e-14 * areas.max()
    if flat.any():
        raise IclopsError(f"{path}: triangle {flat.argmax() + 1} has no area")
    return points[:, :2], triangles
