"""A mesh's point data at several times, from an XDMF or a PVD file."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.files import blamed
from iclops.io.mesh_formats import is_xdmf_series, parse_mesh


class Snapshot(NamedTuple):
    file: Path
    time: float | None
    """None unless it is one of a series."""
    points: np.ndarray
    arrays: dict[str, np.ndarray]


def snapshots(path: Path) -> list[Snapshot]:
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
