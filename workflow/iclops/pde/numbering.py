"""Number a space's nodes as its mesh file does, so that a model can speak of the whole mesh."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from skfem.io.meshio import HEX_MAPPING

from iclops.core.weights import Arrays
from iclops.pde.assembly import Matrix
from iclops.pde.domain import further_nodes
from iclops.pde.elements import Elements
from iclops.pde.nodal import NodalMesh
from iclops.pde.space import Space

# By a cell's number of corners, for degree 1 and 2.
_CELL_TYPES = {
    2: ("line", "line3"),
    3: ("triangle", "triangle6"),
    4: ("tetra", "tetra10"),
    8: ("hexahedron", "hexahedron27"),
}
_MIRRORED_TETRAHEDRON = [0, 2, 1, 3, 6, 5, 4, 7, 9, 8]


def nodal_mesh(space: Space) -> NodalMesh:
    elements = space.elements
    assert isinstance(elements, Elements)
    file, (points, numbers) = elements.domain.file, _numbered(elements)
    is_whole = file is not None and len(points) == len(file.points)
    blocks = file.blocks if file and is_whole else [_cells(elements, numbers)]

    def by_component(matrix: Matrix) -> Matrix:
        return sparse.csr_array(sparse.kron(matrix, sparse.eye_array(space.components)))

    picking = sparse.eye_array(len(points), format="csr")[numbers]
    at_unknowns = space.on_nodes.T @ by_component(picking)
    if space.interpolants is None:
        whole = replace(elements, fixed_facets=elements.fixed_facets[:0])
        to_load = space.on_nodes.T @ whole.mass_form().matrix() @ by_component(picking)
    else:  # finite differences
        to_load = space.full_mass @ at_unknowns
    to_nodes = by_component(_spreading(elements)) @ space.on_nodes
    fixed = np.delete(numbers, elements.free_nodes)
    return NodalMesh(points, blocks, fixed, to_nodes, to_load, at_unknowns)


def at_nodes(elements: Elements, state: np.ndarray) -> np.ndarray:
    return (_spreading(elements) @ state.reshape(-1, elements.components)).ravel()


def split_cells(elements: Elements) -> Arrays:
    """The elements' own cells by their type, if the file's are others, as quadrilaterals are."""
    file, (points, numbers) = elements.domain.file, _numbered(elements)
    if not file or len(points) > len(file.points):
        return {}
    count = sum(len(nodes) for _, nodes in file.blocks)
    return {} if count == elements.domain.mesh.nelements else dict([_cells(elements, numbers)])


def _numbered(elements: Elements) -> tuple[np.ndarray, np.ndarray]:
    """All points, and the number of each of the elements' nodes among them."""
    file, numbers = elements.domain.file, elements.file_nodes.copy()
    given, is_added = file.points if file else np.empty((0, 3)), numbers < 0
    numbers[is_added] = len(given) + np.arange(is_added.sum())
    added = np.tile(given[numbers[0]] if file else np.zeros(3), (is_added.sum(), 1))
    added[:, file.axes if file else range(elements.nodes.shape[1])] = elements.nodes[is_added]
    return np.concatenate([given, added]), numbers


def _spreading(elements: Elements) -> Matrix:
    """From the elements' nodes to all points."""
    file, (points, numbers) = elements.domain.file, _numbered(elements)
    own = sparse.eye_array(len(points), format="csr")[numbers].T
    return own + _interpolation(further_nodes(file), numbers, len(points)) @ own if file else own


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
