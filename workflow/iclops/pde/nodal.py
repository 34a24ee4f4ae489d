"""A model's mesh, numbered as in its file, and the maps between its unknowns and nodal values."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from skfem.io.meshio import HEX_MAPPING

from iclops.core.weights import Arrays, prefixed, section
from iclops.pde.domain import further_nodes
from iclops.pde.elements import Elements
from iclops.pde.forms import Matrix
from iclops.pde.whole_mesh import WholeMesh

_MAPS = ("to_nodes", "to_load", "to_coefficients")
# By a cell's number of corners, for degree 1 and 2.
_CELL_TYPES = {
    2: ("line", "line3"),
    3: ("triangle", "triangle6"),
    4: ("tetra", "tetra10"),
    8: ("hexahedron", "hexahedron27"),
}
_MIRRORED_TETRAHEDRON = [0, 2, 1, 3, 6, 5, 4, 7, 9, 8]


@dataclass(frozen=True, eq=False)
class NodalMesh:
    """A function has a value at each of the `points`. A node's components stand together."""

    points: np.ndarray
    """The mesh file's nodes in its order, and then any that refining or degree 2 added."""
    blocks: list[tuple[str, np.ndarray]]
    """The cells, under meshio's name for their type."""
    split: Arrays
    """The elements' own cells by their type, if the file's are others, as quadrilaterals are."""
    fixed: np.ndarray
    """The nodes at which u is given."""
    fixed_values: np.ndarray | float
    """The function that has the Dirichlet values, and is 0 at the unknowns."""
    to_nodes: Matrix
    """From the unknowns y."""
    to_load: Matrix
    """From a source's nodal values to x."""
    to_coefficients: Matrix
    """From a solution's nodal values to y."""

    @classmethod
    def of(cls, mesh: WholeMesh) -> Self:
        elements, file = mesh.elements, mesh.elements.domain.file
        points, numbers = _numbered(elements)
        blocks, split = [_cells(elements, numbers)], {}
        if file and len(points) == len(file.points):
            if sum(len(nodes) for _, nodes in file.blocks) != elements.domain.mesh.nelements:
                split = dict(blocks)
            blocks = file.blocks

        picking = sparse.eye_array(len(points), format="csr")[numbers]
        spreading = picking.T
        if file:
            spreading += _interpolation(further_nodes(file), numbers, len(points)) @ spreading
        identity = sparse.eye_array(elements.components)
        to_state, from_state = (sparse.kron(each, identity, "csr") for each in (picking, spreading))
        return cls(
            points,
            blocks,
            split,
            fixed=np.delete(numbers, elements.free_nodes),
            fixed_values=from_state @ mesh.fixed_values,
            to_nodes=from_state @ mesh.at_unknowns.T,
            to_load=(mesh.at_unknowns @ mesh.space.full_mass @ to_state).sorted_indices(),
            to_coefficients=mesh.at_unknowns @ to_state,
        )

    @property
    def width(self) -> int:
        """The number of values that make a function."""
        return self.to_nodes.shape[0]

    @property
    def components(self) -> int:
        return self.width // len(self.points)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function."""
        return (len(self.points), self.components) if self.components > 1 else (len(self.points),)

    def functions(self, unknowns: np.ndarray) -> np.ndarray:
        return (mapped(unknowns, self.to_nodes) + self.fixed_values).reshape(-1, *self.shape)

    def arrays(self) -> Arrays:
        found = {"points": self.points, "fixed": self.fixed}
        for index, (kind, nodes) in enumerate(self.blocks):
            found[f"cells.{index:04}.{kind}"] = nodes.astype(np.int32)
        for name in _MAPS:
            found |= prefixed(name, sparse_arrays(getattr(self, name)))
        values = {"fixed_at_nodes": np.asarray(self.fixed_values)}
        return prefixed("mesh", found) | prefixed("split", self.split) | values

    @classmethod
    def restore(cls, arrays: Arrays) -> Self:
        """In format 2, the maps of eigenfunctions are dense, and the last is the one before."""
        mesh = section("mesh", arrays)

        def matrix(name: str) -> Matrix:
            parts = section(name, mesh)
            return sparse_from(parts) if parts else mesh.get(name, mesh.get("to_load"))

        cells = sorted(section("cells", mesh).items())
        blocks = [(name.partition(".")[2], nodes) for name, nodes in cells]
        fixed = mesh["fixed"], arrays.get("fixed_at_nodes", 0.0)
        return cls(mesh["points"], blocks, section("split", arrays), *fixed, *map(matrix, _MAPS))


def mapped(rows: np.ndarray, matrix: Matrix) -> np.ndarray:
    return np.ascontiguousarray((matrix @ rows.T).T)


def sparse_arrays(matrix: Matrix) -> Arrays:
    rows = sparse.csr_array(matrix)
    parts = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
    return parts | {"shape": np.array(rows.shape)}


def sparse_from(parts: Arrays) -> Matrix:
    matrix = sparse.csr_array(
        (parts["data"], parts["indices"], parts["indptr"]), tuple(parts["shape"])
    )
    matrix.check_format()
    return matrix


def _numbered(elements: Elements) -> tuple[np.ndarray, np.ndarray]:
    """All points, and the number of each of the elements' nodes among them."""
    file, numbers = elements.domain.file, elements.file_nodes.copy()
    given, is_added = file.points if file else np.empty((0, 3)), numbers < 0
    numbers[is_added] = len(given) + np.arange(is_added.sum())
    added = np.tile(given[numbers[0]] if file else np.zeros(3), (is_added.sum(), 1))
    added[:, file.axes if file else range(elements.nodes.shape[1])] = elements.nodes[is_added]
    return np.concatenate([given, added]), numbers


def _cells(elements: Elements, numbers: np.ndarray) -> tuple[str, np.ndarray]:
    nodes, corners = elements.numbering.element_dofs, len(elements.domain.mesh.t)
    if corners == 8:
        nodes = nodes[HEX_MAPPING[: len(nodes)]]
    if corners == 4:  # VTK wants a positive volume, and scikit-fem does not care
        first, *others = elements.domain.mesh.p.T[elements.domain.mesh.t]
        is_mirrored = np.linalg.det(np.stack(others, axis=1) - first[:, None]) < 0
        nodes = np.where(is_mirrored, nodes[_MIRRORED_TETRAHEDRON[: len(nodes)]], nodes)
    return _CELL_TYPES[corners][elements.degree - 1], numbers[nodes.T]


def _interpolation(
    further: list[tuple[np.ndarray, np.ndarray]], known: np.ndarray, count: int
) -> Matrix:
    """A node of the file that the elements lack gets the mean of the corners around it."""
    total = sparse.csr_array((count, count))
    for nodes, corners in further:
        lacking = ~np.isin(nodes, known)
        places = np.repeat(nodes[lacking], corners.shape[1]), corners[lacking].ravel()
        total += sparse.csr_array((np.ones(len(places[0])), places), (count, count))
    return sparse.diags_array(1 / np.maximum(1, total.sum(axis=1))) @ total
