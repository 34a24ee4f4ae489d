"""A mesh with its tags: a built-in domain or a user's file, refined as often as asked."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import skfem
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from skfem.io.meshio import INV_HEX_MAPPING

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import BETWEEN, MeshFile, Tag, find, set_keys

MESHES = {2: skfem.MeshLine1, 3: skfem.MeshTri, 4: skfem.MeshTet, 8: skfem.MeshHex}
"""By a cell's number of corners."""
_CORNER_COUNTS = {"triangle": 3, "quad": 4, "tetra": 4, "hexahedron": 8}


@dataclass(frozen=True, eq=False)
class Domain:
    mesh: skfem.Mesh
    materials: list[Tag]
    """Their members are numbers of the mesh's cells."""
    given_boundaries: list[Tag]
    """Their members are numbers of the mesh's facets. A facet that the mesh lacks is −1."""
    file: MeshFile | None = None
    file_nodes: np.ndarray | None = None
    """The file's node at each vertex of the unrefined mesh and then at each of its midpoints, or
    −1. Refining the mesh numbers its nodes in that order, and so do second-order elements."""

    @cached_property
    def boundaries(self) -> list[Tag]:
        """The given ones, and the sides of the bounding box, which are xmin, xmax and so on."""
        outer, sides = self.mesh.boundary_facets(), []
        letters = ["xyz"[axis] for axis in (self.file.axes if self.file else range(3))]
        for letter, coordinate in zip(letters, self.mesh.p, strict=False):
            for end, level in (("min", coordinate.min()), ("max", coordinate.max())):
                distance = np.abs(coordinate[self.mesh.facets[:, outer]] - level).max(axis=0)
                sides.append(Tag(letter + end, None, outer[distance <= 1e-6 * np.ptp(coordinate)]))
        taken = [tag.name.casefold() for tag in self.given_boundaries]
        return self.given_boundaries + [t for t in sides if len(t.members) and t.name not in taken]

    def material(self, key: str) -> np.ndarray:
        return _members(key, self.materials, "material")

    def boundary(self, key: str) -> np.ndarray:
        facets = _members(key, self.boundaries, "boundary")
        if stray := np.count_nonzero(facets < 0):
            raise IclopsError(f"{stray:,} of this boundary's facets are no side of any cell")
        return np.unique(facets)

    @cached_property
    def parts(self) -> np.ndarray:
        """For each cell, the number of the connected part that it belongs to."""
        starts = np.broadcast_to(self.mesh.t[0], self.mesh.t.shape).ravel()
        links = np.ones(len(starts), bool), (starts, self.mesh.t.ravel())
        graph = sparse.coo_array(links, shape=(self.mesh.nvertices,) * 2)
        return connected_components(graph, directed=False)[1][self.mesh.t[0]]

    def refined(self, times: int) -> "Domain":
        if not times:
            return self
        coarse, fine = self.mesh, self.mesh.refined()
        ancestors = averaging(coarse.nvertices, midpoint_parents(coarse))

        def origin(children: np.ndarray, parents: np.ndarray) -> np.ndarray:
            """A child has the same vertices among its ancestors as its parent has corners."""
            union = averaging(fine.nvertices, [children])[fine.nvertices :] @ ancestors
            keys = np.add.reduceat(set_keys(union.indices[:, None]), union.indptr[:-1])
            return find(keys, set_keys(parents.T))

        def carried(tags: list[Tag], children: np.ndarray, parents: np.ndarray) -> list[Tag]:
            origins = origin(children, parents) if tags else np.empty(0)
            found = []
            for tag in tags:
                inside = np.flatnonzero(np.isin(origins, tag.members) & (origins >= 0))
                found.append(replace(tag, members=np.append(inside, tag.members[tag.members < 0])))
            return found

        materials = carried(self.materials, fine.t, coarse.t)
        boundaries = carried(self.given_boundaries, fine.facets, coarse.facets)
        return Domain(fine, materials, boundaries, self.file, self.file_nodes).refined(times - 1)


def _members(key: str, tags: list[Tag], kind: str) -> np.ndarray:
    found = [tag for tag in tags if key in (tag.name, str(tag.number))]
    found = found or [tag for tag in tags if tag.name.casefold() == key.casefold()]
    if not found:
        known = ", ".join(map(str, tags)) or "none"
        raise IclopsError(f"the mesh has no {kind} '{key}'. Its {kind} tags are: {known}")
    if found[1:]:
        raise IclopsError(f"'{key}' may mean {' or '.join(map(str, found))}")
    return found[0].members


def midpoint_parents(mesh: skfem.Mesh) -> list[np.ndarray]:
    """The corners around each node that refining adds, one a column, in scikit-fem's order."""
    if isinstance(mesh, skfem.MeshHex):
        return [mesh.edges, mesh.facets, mesh.t]
    return [mesh.edges if mesh.dim() == 3 else mesh.facets if mesh.dim() == 2 else mesh.t]


def averaging(count: int, parents: list[np.ndarray]) -> sparse.csr_array:
    """The matrix that keeps `count` values, and appends their means over each column of parents."""
    parts = [sparse.eye_array(count, format="csr")]
    for each in parents:
        size, columns = each.shape
        entries = np.full(each.size, 1 / size), each.T.ravel(), size * np.arange(columns + 1)
        parts.append(sparse.csr_array(entries, shape=(columns, count)))
    return sparse.vstack(parts, format="csr")


def further_nodes(file: MeshFile) -> list[tuple[np.ndarray, np.ndarray]]:
    """The file's nodes that are no corners, with the corners (count, k) that each lies between."""
    found = []
    for kind, nodes in file.blocks:
        shape = next((shape for shape in _CORNER_COUNTS if shape in kind.lower()), None)
        corners = _CORNER_COUNTS[shape] if shape else nodes.shape[1]
        unknown_order = [list(range(corners))] * (nodes.shape[1] - corners)
        for place, between in enumerate(BETWEEN.get(kind, unknown_order), corners):
            found.append((nodes[:, place], nodes[:, between]))
    return found


def _of_file(file: MeshFile) -> Domain:
    corners, cells = np.unique(file.cells, return_inverse=True)
    kind = MESHES[file.cells.shape[1]]
    if kind is skfem.MeshHex:
        cells = cells[:, INV_HEX_MAPPING[:8]]
    mesh = kind(file.points[corners][:, file.axes].T.copy(), cells.T.copy())
    facets = set_keys(corners[mesh.facets.T])
    boundaries = [replace(t, members=find(set_keys(t.members), facets)) for t in file.boundaries]
    file_nodes = corners
    if further := further_nodes(file):
        # The centre of a quadrilateral is the middle node of the diagonal that splits it.
        centres = [each for each in further if each[1].shape[1] == 4 and len(file.axes) == 2]
        further += [(nodes, around[:, k::2]) for nodes, around in centres for k in (0, 1)]
        known = np.concatenate([set_keys(around) for _, around in further])
        wanted = np.concatenate([set_keys(corners[each.T]) for each in midpoint_parents(mesh)])
        nodes = np.concatenate([*(nodes for nodes, _ in further), [-1]])
        file_nodes = np.append(corners, nodes[find(wanted, known)])
    return Domain(mesh, file.materials, boundaries, file, file_nodes)


def _bracket() -> Domain:
    """An angle bracket of length 1: a plate with a square hole, and a wall at its end."""
    block = skfem.MeshHex.init_tensor(*(np.arange(count + 1) / 5 for count in (5, 3, 4)))
    x, y, z = (5 * block.p[:, block.t].mean(axis=1)).astype(int)
    kept = np.flatnonzero(((x == 0) | (z == 0)) & ~((x == 3) & (y == 1)))
    mesh = block.restrict(kept)
    wall = mesh.elements_satisfying(lambda p: p[2] > 0.2)
    plate = np.setdiff1d(np.arange(mesh.nelements), wall)
    hole = mesh.facets_satisfying(lambda p: np.hypot(p[0] - 0.7, p[1] - 0.3) < 0.11, True)
    materials = [Tag("plate", None, plate), Tag("wall", None, wall)]
    return Domain(mesh, materials, [Tag("hole", None, hole)])


def interval(interior_nodes: int) -> Domain:
    return Domain(skfem.MeshLine(np.linspace(0, 1, interior_nodes + 2)), [], [])


@lru_cache(maxsize=4)
def domain_of(source: str | MeshFile, refinements: int = 0) -> Domain:
    """The built-in domain of this name, or the mesh of this file."""
    if source == "cube":  # whose tetrahedra would lose their shape if they were split
        ticks = np.linspace(0, 1, 2**refinements + 1)
        return Domain(skfem.MeshTet.init_tensor(ticks, ticks, ticks), [], [])
    if refinements:
        return domain_of(source).refined(refinements)
    if isinstance(source, MeshFile):
        return _of_file(source)
    if source == "bracket":
        return _bracket()
    return Domain(skfem.MeshTri() if source == "square" else skfem.MeshTri.init_lshaped(), [], [])
