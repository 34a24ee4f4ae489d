"""Mesh files that hold functions as values at their nodes, perhaps in an XDMF or PVD series."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.labels import Axis
from iclops.core.mesh_file import place
from iclops.core.notes import counted, listed, log
from iclops.io.files import blamed
from iclops.io.function_tables import FunctionTable
from iclops.io.mesh_formats import is_xdmf_series, parse_mesh
from iclops.io.numbering import numbered

MESH_ENDINGS = (".vtu", ".vtk", ".pvd", ".xdmf", ".xmf")


class Snapshot(NamedTuple):
    file: Path
    time: float | None
    """None unless it is one of a series."""
    points: np.ndarray
    arrays: dict[str, np.ndarray]


def _snapshots(path: Path) -> list[Snapshot]:
    """A file that is no series is one snapshot."""
    if path.suffix.lower() != ".pvd" and not is_xdmf_series(path):
        mesh = parse_mesh(path)
        return [Snapshot(path, None, mesh.points, mesh.point_data)]
    with blamed(path, "series of meshes"):
        found = list(_of_pvd(path) if path.suffix.lower() == ".pvd" else _of_xdmf(path))
    if not found:
        raise IclopsError(f"{path}: the series is empty")
    return sorted(found, key=lambda each: each.time or 0)


def _of_pvd(path: Path) -> Iterator[Snapshot]:
    entries = list(ElementTree.parse(path).iter("DataSet"))
    if len({entry.get("part") for entry in entries}) > 1:
        raise IclopsError(f"{path}: it has several parts at a time; save the mesh as one piece")
    for number, entry in enumerate(entries):
        if not (file := path.parent / entry.attrib["file"]).is_file():
            raise IclopsError(f"{path}: it lists {file}, which is missing")
        mesh = parse_mesh(file)
        yield Snapshot(file, float(entry.get("timestep") or number), mesh.points, mesh.point_data)


def _of_xdmf(path: Path) -> Iterator[Snapshot]:
    import meshio

    if len(ElementTree.parse(path).findall(".//Grid[@CollectionType='Temporal']")) > 1:
        raise IclopsError(f"{path}: it has a series for each of several fields; save one alone")
    with meshio.xdmf.TimeSeriesReader(path) as series:
        points, _ = series.read_points_cells()
        for step in range(series.num_steps):
            time, arrays, _ = series.read_data(step)
            yield Snapshot(path, time, points, arrays)


def _flat_axis(points: np.ndarray) -> int:
    """The axis across a plane mesh."""
    return 2 - int(np.ptp(points, axis=0)[::-1].argmin())


def write_mesh(
    path: Path,
    points: np.ndarray,
    blocks: list[tuple[str, np.ndarray]],
    functions: dict[str, np.ndarray],
    by_cell: dict[str, np.ndarray] | None = None,
) -> None:
    """Vectors and tensors in a plane get a third component, since ParaView draws no others."""
    import meshio

    flat, ends = _flat_axis(points), np.cumsum([len(nodes) for _, nodes in blocks])[:-1]

    def in_space(values: np.ndarray) -> np.ndarray:
        for axis in range(1, values.ndim):
            values = np.insert(values, flat, 0, axis) if values.shape[axis] == 2 else values
        return values.reshape(len(values), -1) if values.ndim > 2 else values

    at_nodes = {name: in_space(values) for name, values in functions.items()}
    in_cells = {name: np.split(in_space(values), ends) for name, values in (by_cell or {}).items()}
    with replacing(path) as partial:
        meshio.write_points_cells(partial, points, blocks, at_nodes, in_cells, file_format="vtu")


def read_point_data(
    path: Path, points: np.ndarray, components: int, are_frames: bool, wanted: Sequence[str] = ()
) -> FunctionTable:
    """The file's functions, each with its values in the order of these points.

    They come in the order of a series, or of the numbers in their names, or else of the file.
    `wanted` has the names of the arrays to take, in which * stands for anything.
    """
    series = _snapshots(path)
    found = [_functions(each, points, components, wanted) for each in series]
    names, times = list(found[0]), None
    if series[0].time is not None:
        if several := next((each for each in found if len(each) > 1), None):
            raise IclopsError(
                f"{path} has {listed(several)} at a time; save one alone, or for a rollout "
                "choose it with --array"
            )
        rows = [values for each in found for values in each.values()]
        times = np.array([each.time for each in series])
    else:
        if len(numbers := numbered(names)[1]) == len(names):
            names, times = [names[at] for at in numbers], np.array(list(numbers.values()))
        elif are_frames and len(numbers) > 1:
            raise IclopsError(
                f"{path}: {listed(names)} are not all one field's frames; choose those with "
                "--array, as in --array 'u_*'"
            )
        rows = [found[0][name] for name in names]
    others = [name for name in series[0].arrays if name not in names]
    log.info(
        "%s: %s (%s)%s",
        *(path, counted(len(rows), "function"), listed(names)),
        f"; passed over {listed(others)}" if others else "",
    )
    return FunctionTable(str(path), np.array(rows, np.float64), time=Axis("", times))


def _functions(
    given: Snapshot, points: np.ndarray, components: int, wanted: Sequence[str]
) -> dict[str, np.ndarray]:
    path, nodes, functions = given.file, _nodes_at(given, points), {}
    names = [n for n in given.arrays if not wanted or any(fnmatchcase(n, w) for w in wanted)]
    if wanted and not names:
        raise IclopsError(
            f"{path} has no array '{wanted[0]}'; {suggestion(wanted[0], given.arrays)}"
        )
    for name in names:
        values = given.arrays[name].reshape(len(points), -1)
        if (values.shape[1], components) == (3, 2):
            flat = _flat_axis(points)
            if np.abs(values[:, flat]).max() > 1e-6 * np.abs(values).max():
                raise IclopsError(f"{path}: {name} points along {'xyz'[flat]}, out of the plane")
            values = np.delete(values, flat, axis=1)
        # Whole numbers are tags or the numbers of nodes.
        if values.shape[1] == components and values.dtype.kind == "f":
            if not (finite := np.isfinite(values).all(axis=1)).all():
                raise IclopsError(f"{path}: {name} is not finite at node {finite.argmin() + 1}")
            functions[name] = values[nodes].ravel()
    if not functions:
        raise IclopsError(f"{path} has no point data with {counted(components, 'component')}")
    return functions


def _nodes_at(given: Snapshot, points: np.ndarray) -> np.ndarray:
    """The file's node at each of these points. A solver may have renumbered them."""
    path, theirs, ours = given.file, given.points, points[:, : given.points.shape[1]]
    if len(theirs) != len(ours):
        raise IclopsError(
            f"{path} has {len(theirs):,} nodes, but the model's mesh has {len(ours):,}"
        )
    rounding = 1e-5 * np.ptp(points, axis=0).max() + 1e-6 * np.abs(points).max()
    if np.abs(theirs - ours).max() <= rounding:
        return np.arange(len(ours))
    from scipy.spatial import KDTree

    distances, places = KDTree(ours).query(np.nan_to_num(theirs), p=np.inf)
    is_shared = np.bincount(places)[places] > 1
    if (is_stray := (distances > rounding) | is_shared).any():
        node = np.argmax(np.where(is_stray, distances, -1))
        raise IclopsError(
            f"{path}: node {node + 1} is at {place(theirs[node])}, where the model has no node of "
            "its own; is it the same mesh?"
        )
    return np.argsort(places)
