"""Mesh files that hold functions, as arrays of values at their nodes."""

from pathlib import Path

import numpy as np

from iclops.common.atomic import replacing
from iclops.common.errors import IclopsError
from iclops.common.mesh_file import place
from iclops.common.notes import counted, listed, log
from iclops.files.mesh_formats import parse_mesh

MESH_ENDINGS = (".vtu", ".vtk")


def _flat_axis(points: np.ndarray) -> int:
    """The axis across a plane mesh."""
    return 2 - int(np.ptp(points, axis=0)[::-1].argmin())


def write_mesh(
    path: Path,
    points: np.ndarray,
    blocks: list[tuple[str, np.ndarray]],
    functions: dict[str, np.ndarray],
) -> None:
    """Vectors in a plane get a third component, since ParaView draws no others."""
    import meshio

    flat = _flat_axis(points)
    data = {
        name: np.insert(values, flat, 0, axis=1) if values.shape[1:] == (2,) else values
        for name, values in functions.items()
    }
    with replacing(path) as partial:
        meshio.write_points_cells(partial, points, blocks, data, file_format="vtu")


def read_point_data(path: Path, points: np.ndarray, components: int) -> np.ndarray:
    """The file's functions in its order, one a row. Its nodes must be these points."""
    mesh = parse_mesh(path)
    if len(mesh.points) != len(points):
        raise IclopsError(
            f"{path} has {len(mesh.points):,} nodes, but the model's mesh has {len(points):,}"
        )
    axes, extent = mesh.points.shape[1], np.ptp(points, axis=0)
    rounding = 1e-5 * extent.max() + 1e-6 * np.abs(points).max()
    if (apart := np.abs(mesh.points - points[:, :axes]).max(axis=1) > rounding).any():
        node = apart.argmax()
        raise IclopsError(
            f"{path}: node {node + 1} is at {place(mesh.points[node])}, but the model has it at "
            f"{place(points[node])}; is it the same mesh, in the same order?"
        )
    functions = {}
    for name, given in mesh.point_data.items():
        values = given.reshape(len(points), -1)
        if (values.shape[1], components) == (3, 2):
            flat = _flat_axis(points)
            if np.abs(values[:, flat]).max() > 1e-6 * np.abs(values).max():
                raise IclopsError(f"{path}: {name} points along {'xyz'[flat]}, out of the plane")
            values = np.delete(values, flat, axis=1)
        # Whole numbers are tags or the numbers of nodes.
        if values.shape[1] == components and values.dtype.kind == "f":
            if not (finite := np.isfinite(values).all(axis=1)).all():
                raise IclopsError(f"{path}: {name} is not finite at node {finite.argmin() + 1}")
            functions[name] = values.ravel()
    if not functions:
        raise IclopsError(f"{path} has no point data with {counted(components, 'component')}")
    others = [name for name in mesh.point_data if name not in functions]
    log.info(
        "%s: %s (%s)%s",
        *(path, counted(len(functions), "function"), listed(functions)),
        f"; passed over {listed(others)}" if others else "",
    )
    return np.array(list(functions.values()), np.float64)
