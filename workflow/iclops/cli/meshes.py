"""The command that says what iclops understands of a mesh."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import CELL_NAMES, Tag, place
from iclops.core.notes import counted
from iclops.core.paths import MeshPath
from iclops.core.settings import MAX_DIM
from iclops.pde.discretisation import BUILT_IN_AXES
from iclops.pde.domain import Domain, domain_of
from iclops.pde.elements import Elements

_MEASURES = {1: "length", 2: "area", 3: "volume"}


def mesh(arguments: Namespace) -> None:
    if arguments.file in BUILT_IN_AXES and arguments.file != "interval":
        domain = domain_of(arguments.file)
    elif Path(arguments.file).is_file():
        domain = domain_of(MeshPath(arguments.file).read())
    else:
        raise IclopsError(f"no such file: {arguments.file}")
    print("\n".join(_description(domain)))


def _description(domain: Domain) -> list[str]:
    mesh, axes, outer = domain.mesh, domain.mesh.dim(), domain.mesh.boundary_facets()
    straight, curved = (Elements(domain, degree, 1, outer) for degree in (1, 2))
    cells = straight.cell_measures()
    names, measure = CELL_NAMES[len(mesh.t), axes], _MEASURES[axes]
    blocks = domain.file.blocks if domain.file else []
    kinds = ", ".join(f"{len(nodes):,} × {kind}" for kind, nodes in blocks)
    lines = [
        f"Cells: {counted(len(cells), *names)} with {counted(mesh.nvertices, 'corner')} in all, in "
        f"{counted(domain.parts.max() + 1, 'connected part')}"
        + (f" (the file has {kinds})" if kinds else ""),
        f"Box: from {place(mesh.p.min(axis=1), 6)} to {place(mesh.p.max(axis=1), 6)}",
        f"{measure.capitalize()}: {cells.sum():.6g}",
    ]
    bent = curved.cell_measures().sum() if curved.is_curved else cells.sum()
    if not np.isclose(bent, cells.sum(), 1e-6, 0):
        lines[-1] += f", or {bent:.6g} with the curved cells of degree 2"

    def material(tag: Tag) -> str:
        return f"{counted(len(tag.members), *names)}, {measure} {cells[tag.members].sum():.6g}"

    def boundary(facets: np.ndarray) -> str:
        found = np.unique(facets[facets >= 0])
        size = straight.on_facets(found).weights.sum() if len(found) else 0
        odd = {
            "inside the mesh": len(np.setdiff1d(found, outer)),
            "on no cell": np.count_nonzero(facets < 0),
        }
        remarks = "".join(f", {count:,} {text}" for text, count in odd.items() if count)
        return f"{counted(len(found), 'facet')}, {_MEASURES[axes - 1]} {size:.6g}{remarks}"

    lines.append("Materials:" if domain.materials else "Materials: none")
    lines += [f"  {tag}: {material(tag)}" for tag in domain.materials]
    lines.append(f"Boundary: {boundary(outer)}")
    lines += [f"  {tag}: {boundary(tag.members)}" for tag in domain.boundaries]
    lines.append("Unknowns of a scalar, with the whole boundary fixed and with none of it:")
    for name, each in (("p1", straight), ("p2", curved)):
        lines.append(f"  {name}: {len(each.free):,} and {each.numbering.N:,}")
    if curved.numbering.N > MAX_DIM:
        lines.append(f"Over {MAX_DIM:,} unknowns, use basis: eigen.")
    return lines
