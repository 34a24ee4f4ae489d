"""Parse a mesh file with meshio, and make sure that it read the whole of it."""

import io
import re
from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from warnings import catch_warnings

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log
from iclops.io.text import read_text

UNNAMED = "unnamed group "
"""Marks the set of cells of a Gmsh group that has only a number."""

# These parsers would wait for ever for the rest of a file that is cut short. With each is the mode
# in which it reads. Gmsh's files, which end in .msh too, start with $.
_ENDLESS = {"ansys": "rb", "mdpa": "rb", "ply": "rb", "nastran": "r", "off": "r", "tecplot": "r"}
# Where a header states the number of cells, and meshio does not hold the file to it.
_STATED_CELLS = {
    ".vtk": rb"\nCELL_TYPES (\d+)",
    ".vtu": rb"NumberOfCells=.\s*(\d+)",
    ".ply": rb"\nelement face (\d+)",
}
_NEWER_VTU = re.compile(rb"(<VTKFile [^>]*version=.)2\.\d")
# Abaqus' plane, axisymmetric and heat elements, of which meshio knows a few. Only the number of
# nodes matters here, so each is renamed to an element that it does know.
_PLANE_ELEMENT = re.compile(
    r"(?im)^(\*element\b.*\btype *= *)(?:CPS|CPEG?|CAX|DC2D|DCAX|AC2D|M3D)([3468])"
    r"(?:[RIM]?H?|R?T|P|E)\b"
)
_KNOWN_ELEMENT = {"3": "CPS3", "4": "CPS4", "6": "CPE6", "8": "S8R"}
# Abaqus' keywords that make or move nodes and cells, and that meshio passes over.
_UNREAD = re.compile(
    r"(?im)^\*(node *,.*system *= *[cs]|(?:system|ngen|nfill|ncopy|nmap|elgen|elcopy)\b)"
)


def parse_mesh(path: Path) -> Any:
    chatter = io.StringIO()
    try:
        # meshio prints its complaints and exits, and its parsers raise whatever they run into.
        with redirect_stdout(chatter), redirect_stderr(chatter), catch_warnings(action="ignore"):
            mesh = _read(path)
    except IclopsError:
        raise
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
    suffix, data = path.suffix.lower(), path.read_bytes()
    if suffix == ".inp":
        return meshio.read(io.StringIO(_plain_abaqus(path)), "abaqus")
    if suffix == ".msh" and data.lstrip().startswith(b"$"):
        return _with_all_groups(meshio.read(path, "gmsh"), path)
    if (name := meshio.extension_to_filetypes.get(suffix, [""])[0]) in _ENDLESS:
        with io.BufferedReader(_FiniteFile(path)) as file:
            return meshio.read(file if _ENDLESS[name] == "rb" else io.TextIOWrapper(file), name)
    if suffix == ".vtu" and b'"vtkLZ4DataCompressor"' in data:
        raise ValueError("it is compressed with LZ4; save it with ZLib or LZMA")
    if not (suffix == ".vtu" and _NEWER_VTU.search(data)):
        return meshio.read(path)
    # Version 2 orders the inner nodes of Lagrange hexahedra otherwise, and we use only corners.
    with TemporaryDirectory() as folder:
        (copy := Path(folder, path.name)).write_bytes(_NEWER_VTU.sub(rb"\g<1>1.0", data, 1))
        return meshio.read(copy)


def is_xdmf_series(path: Path) -> bool:
    return path.suffix.lower() in (".xdmf", ".xmf") and b"Temporal" in path.read_bytes()


class _FiniteFile(io.FileIO):
    """A file that stops a parser which keeps reading past its end."""

    reads_past_the_end = 0

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        self.reads_past_the_end += not count
        if self.reads_past_the_end > 1000:
            raise EOFError("the file is cut short")
        return count


def _check_is_whole(path: Path, cells: int) -> None:
    suffix, data = path.suffix.lower(), path.read_bytes()
    counts = re.findall(_STATED_CELLS[suffix], data) if suffix in _STATED_CELLS else []
    if counts and (stated := sum(map(int, counts))) != cells:
        raise IclopsError(
            f"{path}: its header promises {stated} cells, but it has {cells}"
            + ("; save it as one piece" if counts[1:] else "")
        )
    if suffix in (".post", ".dato") and b"$END" not in data.upper():
        raise IclopsError(f"{path}: it is cut short: there is no $END")
    if suffix == ".stl" and b"\0" not in data and b"facet" in data.rpartition(b"endsolid")[2]:
        raise IclopsError(f"{path}: it is cut short: there is no `endsolid` after its last facet")


def _plain_abaqus(path: Path) -> str:
    """The file in the part of Abaqus' language that meshio reads."""
    text = _spliced(path)
    # meshio keeps only the last of several lists of nodes, and joins all cells to those.
    for keyword in ("NODE", "INSTANCE"):
        if (count := len(re.findall(rf"(?im)^\*{keyword} *(?:,.*)?$", text))) > 1:
            raise IclopsError(
                f"{path}: it has {count} *{keyword} sections; write the mesh as one part"
            )
    if unread := _UNREAD.search(text):
        raise IclopsError(
            f"{path}: meshio does not read {unread[0]}; list every node, in x and y, and every cell"
        )
    return _PLANE_ELEMENT.sub(lambda found: found[1] + _KNOWN_ELEMENT[found[2]], text)


def _spliced(path: Path) -> str:
    """The text with the files that it includes. Comments go, since meshio ends a list at one."""

    def included(line: re.Match[str]) -> str:
        file = Path(line[1].strip())
        return _spliced(file if file.exists() else path.parent / file)

    text = re.sub(r"(?m)^\*\*.*\n?", "", read_text(path))
    return re.sub(r"(?im)^\*include *,.*=(.*)", included, text)


def _with_all_groups(mesh: Any, path: Path) -> Any:
    """Of the groups of an entity in Gmsh 4, meshio keeps the first and those that have names."""
    named = {tuple(entry) for entry in mesh.field_data.values()}
    for (dim, number), entities in sorted(_entities_of_groups(path).items()):
        if (number, dim) not in named:
            name = f"{UNNAMED}{dim}:{number}"
            mesh.field_data[name] = [number, dim]
            mesh.cell_sets[name] = [
                np.flatnonzero(np.isin(owners, entities) & (block.dim == dim))
                for block, owners in zip(
                    mesh.cells, mesh.cell_data["gmsh:geometrical"], strict=True
                )
            ]
    return mesh


def _entities_of_groups(path: Path) -> dict[tuple[int, int], list[int]]:
    """By each group's dimension and number, from the section $Entities."""
    groups = defaultdict(list)
    with path.open("rb") as file:
        lines = map(bytes.strip, file)
        next(line for line in lines if line == b"$MeshFormat")
        version, is_binary, size = next(lines).decode().split()[:3]
        if version[0] != "4" or version == "4.0" or b"$Entities" not in lines:
            return {}

        def take(dtype: str, count: int) -> list[Any]:
            return np.fromfile(file, dtype, count, sep="" if is_binary == "1" else " ").tolist()

        for dim, count in enumerate(take(f"u{size}", 4)):
            for _ in range(count):
                (entity,) = take("i4", 1)
                take("f8", 6 if dim else 3)  # its bounding box
                for number in take("i4", *take(f"u{size}", 1)):
                    groups[dim, number].append(entity)
                if dim:
                    take("i4", *take(f"u{size}", 1))  # the entities that bound it
    return groups
