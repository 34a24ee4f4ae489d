"""Turn a surface mesh, or a cloud of any size, into a cloud of a fixed number of points."""

import io
import re

import numpy as np

SURFACE_ENDINGS = {".off", ".ply", ".obj", ".stl"}
CLOUD_POINTS = 512


def resampled(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return points[rng.choice(len(points), count, replace=len(points) < count)]


def surface_cloud(data: bytes, file_type: str, rng: np.random.Generator) -> np.ndarray:
    """Points drawn evenly from a mesh's surface, centred and scaled into the unit ball."""
    import trimesh

    if file_type == "off":
        # Many ModelNet files glue the counts to the header: "OFF490 518 0".
        data = re.sub(rb"\A\s*OFF(?=\d)", b"OFF\n", re.sub(rb"#[^\r\n]*", b"", data))
    _check_is_whole(data, file_type)
    if file_type == "off" and re.search(rb"(?m)^ *([5-9]|\d\d+)( +\d+){5}", data):
        data = _with_triangles(data)
    if file_type == "obj" and re.search(rb"(?m)^\s*f\s.*-", data):
        data = _with_absolute_indices(data)
    loaded = trimesh.load(io.BytesIO(data), file_type=file_type, process=False)
    # Each material of an OBJ, and each solid of an STL, comes as a part of its own.
    parts = list(loaded.geometry.values()) if isinstance(loaded, trimesh.Scene) else [loaded]
    if not any(len(part.vertices) for part in parts):
        raise ValueError("it holds no points, or is cut short")
    if not all(np.isfinite(part.vertices).all() for part in parts):
        raise ValueError("a vertex is not finite")
    if surfaces := [part for part in parts if len(getattr(part, "faces", ()))]:
        if not all(0 <= s.faces.min() <= s.faces.max() < len(s.vertices) for s in surfaces):
            raise ValueError("a face refers to a vertex that the file does not have")
        arrays = [s.vertices for s in surfaces], [s.faces for s in surfaces]
        mesh = trimesh.Trimesh(*trimesh.util.append_faces(*arrays), process=False)
        if not mesh.area > 0:
            raise ValueError("its faces have no area")
        points = trimesh.sample.sample_surface(mesh, CLOUD_POINTS, seed=int(rng.integers(2**31)))[0]
    else:
        points = resampled(np.concatenate([part.vertices for part in parts]), CLOUD_POINTS, rng)
    if not np.ptp(points, axis=0).any():
        raise ValueError("all its points coincide")
    points = np.asarray(points) - points.mean(axis=0)
    return (points / np.linalg.norm(points, axis=1).max()).astype(np.float32)


def _with_triangles(data: bytes) -> bytes:
    """trimesh fails on an OFF file that mixes larger polygons with triangles."""
    counts, *rows = filter(None, map(bytes.split, data.partition(b"OFF")[2].splitlines()))
    vertices, faces = map(int, counts[:2])
    triangles = [
        [b"3", face[1], face[corner], face[corner + 1]]
        for face in rows[vertices : vertices + faces]
        for corner in range(2, int(face[0]))
    ]
    header = b"OFF\n%d %d 0" % (vertices, len(triangles))
    return b"\n".join([header, *map(b" ".join, rows[:vertices] + triangles)])


def _with_absolute_indices(data: bytes) -> bytes:
    """In an OBJ, −1 is the last vertex so far. trimesh takes it for the last of the file."""
    lines, vertices = [], 0
    for line in data.splitlines():
        keyword, *corners = line.partition(b"#")[0].split() or [b""]
        vertices += keyword == b"v"
        if keyword == b"f":
            indices = [int(corner.partition(b"/")[0]) for corner in corners]
            line = b"f" + b"".join(b" %d" % (i if i > 0 else vertices + 1 + i) for i in indices)
        lines.append(line)
    return b"\n".join([*lines, b""])


def _check_is_whole(data: bytes, file_type: str) -> None:
    """trimesh reads as much of a text file as there is, whatever its header promises."""
    if file_type == "off" and (header := re.search(rb"OFF\s+(\d+)[ \t]+(\d+)[ \t]*(\d*).*", data)):
        counts = {"vertex": int(header[1]), "face": int(header[2])}
        _check_counts(counts, data[header.end() :], optional=int(header[3] or 0))
    elif file_type == "ply" and re.match(rb"ply\s.{0,500}?format ascii", data, re.S):
        text, _, body = data.partition(b"end_header")
        elements = re.findall(r"^element (\w+) (\d+)", text.decode("latin-1"), re.M)
        _check_counts({name: int(count) for name, count in elements}, body)
    elif file_type == "stl" and b"\0" not in data and b"facet" in data.rpartition(b"endsolid")[2]:
        raise ValueError("it is cut short: there is no `endsolid` after its last facet")


def _check_counts(counts: dict[str, int], body: bytes, optional: int = 0) -> None:
    """Each element is one line. `optional` more may follow, as the edges of an OFF file do."""
    lines, stated = [line for line in body.splitlines() if line.strip()], sum(counts.values())
    if len(lines) not in (stated, stated + optional):
        raise ValueError(f"its header promises {stated} lines of data, but it has {len(lines)}")
    name = next((name for name, count in reversed(counts.items()) if count), None)
    if name is not None:
        first, last = lines[stated - counts[name]].split(), lines[stated - 1].split()
        if len(last) < (1 + int(last[0]) if name == "face" else len(first)):
            raise ValueError(f"its last {name} is cut short")
