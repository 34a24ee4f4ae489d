"""Parse a mesh file with meshio, and make sure that it read the whole of it."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from warnings import catch_warnings

from iclops.core.errors import IclopsError
from iclops.core.notes import log

UNNAMED = "unnamed group "

# Abaqus' plane-stress, plane-strain, axisymmetric and heat elements, of which meshio knows a few.
_ABAQUS_TYPES = {
    f"{family}{nodes}{variant}": shape
    for family in ("CPS", "CPE", "CPEG", "CAX", "DC2D", "DCAX", "AC2D", "M3D")
    for nodes, shape in {3: "triangle", 4: "quad", 6: "triangle6", 8: "quad8"}.items()
    for variant in ("", "R", "H", "RH", "I", "IH", "M", "MH", "T", "RT", "P", "E")
}
# Where a header states the number of cells, and meshio does not hold the file to it.
_STATED_CELLS = {
    ".vtk": rb"\nCELL_TYPES (\d+)",
    ".vtu": rb"NumberOfCells=.\s*(\d+)",
    ".ply": rb"\nelement face (\d+)",
}
_NEWER_VTU = re.compile(rb"(<VTKFile [^>]*version=.)2\.\d")
# The Abaqus keywords that make or move nodes and cells, and that meshio passes over.
_ABAQUS_UNREAD = re.compile(
    rb"(?im)^\*(node *,.*system *= *[cs]|(?:system|ngen|nfill|ncopy|nmap|elgen|elcopy)\b)"
)


def parse_mesh(path: Path) -> Any:
    import meshio

    known = meshio.abaqus._abaqus.abaqus_to_meshio_type
    known.update(_ABAQUS_TYPES | known)
    chatter = io.StringIO()
    gmsh = meshio.gmsh._gmsh41
    read_elements = gmsh._read_elements
    try:
        meshio._files.open = _open_finite
        gmsh._read_elements = partial(_with_all_groups, read_elements)
        # meshio prints its complaints and exits, and its parsers raise whatever they run into.
        with redirect_stdout(chatter), redirect_stderr(chatter), catch_warnings(action="ignore"):
            mesh = _read(path)
    except ImportError as error:
        raise IclopsError(f"{path}: this format needs `pip install {error.name}`") from error
    except (Exception, SystemExit) as error:
        said = " ".join(chatter.getvalue().split()) or f"{type(error).__name__}: {error}"
        if "gmsh:physical" in said:
            raise IclopsError(
                f"{path}: only some of its cells are in physical groups, which meshio cannot read. "
                "In Gmsh, put the surfaces or volumes in a group and save with Mesh.SaveAll = 0; "
                "or save with `-format msh2`"
            ) from error
        raise IclopsError(f"{path}: meshio cannot read this mesh ({said})") from error
    finally:
        del meshio._files.open
        gmsh._read_elements = read_elements
    said = " ".join(chatter.getvalue().split())
    if re.search("not closed|cannot handle|unsupported", said, re.I):
        raise IclopsError(f"{path}: it is cut short, or meshio read only part of it ({said})")
    _check_is_whole(path, sum(map(len, mesh.cells)))
    if said:
        log.warning("%s: meshio says: %s", path, said.removeprefix("Warning: "))
    return mesh


def _read(path: Path) -> Any:
    import meshio

    if is_xdmf_series(path):
        with meshio.xdmf.TimeSeriesReader(path) as series:
            return meshio.Mesh(*series.read_points_cells())
    data = path.read_bytes() if path.suffix.lower() == ".vtu" else b""
    if b'"vtkLZ4DataCompressor"' in data:
        raise ValueError("it is compressed with LZ4; save it with ZLib or LZMA")
    if not _NEWER_VTU.search(data):
        return meshio.read(path)
    # Version 2 orders the inner nodes of Lagrange hexahedra otherwise, and we use only corners.
    with TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(_NEWER_VTU.sub(rb"\g<1>1.0", data, 1))
        return meshio.read(copy)


def is_xdmf_series(path: Path) -> bool:
    return path.suffix.lower() in (".xdmf", ".xmf") and b"Temporal" in path.read_bytes()


def _with_all_groups(read_elements: Any, *arguments: Any) -> Any:
    """Of a Gmsh 4 entity's physical groups, meshio keeps the first and those that have names.

    So the others are given names, which `UNNAMED` marks.
    """
    groups, names = arguments[2], arguments[-1]
    named = {tuple(entry) for entry in names.values()}
    for dim, by_entity in enumerate(groups or ()):
        for number in sorted({number for each in by_entity.values() for number in each}):
            if (number, dim) not in named:
                names[f"{UNNAMED}{dim}:{number}"] = [number, dim]
    return read_elements(*arguments)


class _FiniteFile(io.FileIO):
    """Several of meshio's parsers would wait for ever for the rest of a file that is cut short."""

    reads_past_the_end = 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.reads_past_the_end += not count
        if self.reads_past_the_end > 1000:
            raise EOFError("the file is cut short")
        return count


def _open_finite(path: str, mode: str = "r") -> IO[Any]:
    if str(path).lower().endswith(".inp"):  # meshio ends a list of nodes or cells at a comment
        data = io.BytesIO(re.sub(rb"(?m)^\*\*.*\n?", b"", Path(path).read_bytes()))
        data.name = path
        return io.TextIOWrapper(data)
    file = io.BufferedReader(_FiniteFile(path))
    return file if "b" in mode else io.TextIOWrapper(file)


def _check_is_whole(path: Path, cells: int) -> None:
    suffix, data = path.suffix.lower(), path.read_bytes()
    counts = re.findall(_STATED_CELLS[suffix], data) if suffix in _STATED_CELLS else []
    if counts and (stated := sum(map(int, counts))) != cells:
        advice = "; save it as one piece" if counts[1:] else ""
        raise IclopsError(f"{path}: its header promises {stated} cells, but it has {cells}{advice}")
    if suffix in (".post", ".dato") and b"$END" not in data.upper():
        raise IclopsError(f"{path}: it is cut short: there is no $END")
    if suffix == ".stl" and b"\0" not in data and b"facet" in data.rpartition(b"endsolid")[2]:
        raise IclopsError(f"{path}: it is cut short: there is no `endsolid` after its last facet")
    if suffix == ".inp":
        _check_abaqus(path, data)


def _check_abaqus(path: Path, data: bytes) -> None:
    # meshio keeps only the last of several lists of nodes, and joins all cells to those.
    for keyword in ("NODE", "INSTANCE"):
        if (count := len(re.findall(rb"(?im)^\*%b *(?:,.*|\r)?$" % keyword.encode(), data))) > 1:
            raise IclopsError(
                f"{path}: it has {count} *{keyword} sections; write the mesh as one part"
            )
    if unread := _ABAQUS_UNREAD.search(data):
        raise IclopsError(
            f"{path}: meshio does not read {unread[0].decode('latin-1')}; "
            "list every node, in x and y, and every cell"
        )
