"""Lagrange elements of degree 1 or 2: their degrees of freedom, and their forms by quadrature."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import skfem
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.pde.domain import Domain, averaging, midpoint_parents
from iclops.pde.forms import Form, Matrix

# By a cell's number of corners.
_SECOND_DEGREE = {
    2: skfem.ElementLineP2, 3: skfem.ElementTriP2, 4: skfem.ElementTetP2, 8: skfem.ElementHex2,
}  # fmt: skip
_CURVED_MESHES = {3: skfem.MeshTri2, 4: skfem.MeshTet2, 8: skfem.MeshHex2}


@dataclass(frozen=True, eq=False)
class Elements:
    """The unknowns are the values at the nodes that are not fixed, node by node.

    The nodes are the mesh's vertices and, for degree 2, then the midpoints of `midpoint_parents`.
    """

    domain: Domain
    degree: int
    components: int
    fixed_facets: np.ndarray
    """Those on which u is given."""
    curved_nodes: np.ndarray | None = None
    """The places of the nodes of curved cells, if the domain has no file that gives them."""

    @cached_property
    def element(self) -> skfem.Element:
        mesh = self.domain.mesh
        return mesh.elem() if self.degree == 1 else _SECOND_DEGREE[len(mesh.t)]()

    @cached_property
    def numbering(self) -> Any:
        return skfem.assembly.Dofs(self.domain.mesh, self.element)

    @cached_property
    def free_nodes(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.numbering.N), self.nodes_on(self.fixed_facets))

    def nodes_on(self, facets: np.ndarray) -> np.ndarray:
        return self.numbering.get_facet_dofs(facets).flatten() if len(facets) else facets

    @cached_property
    def free(self) -> np.ndarray:
        """The unknowns, among the components at all nodes."""
        return (self.components * self.free_nodes[:, None] + np.arange(self.components)).ravel()

    @cached_property
    def file_nodes(self) -> np.ndarray:
        """The file's number for each node, or −1 if the file does not have it."""
        numbers, known = np.full(self.numbering.N, -1), self.domain.file_nodes
        if known is not None:
            numbers[: len(known)] = known[: len(numbers)]
        return numbers

    @cached_property
    def nodes(self) -> np.ndarray:
        """Where a file gives a cell's further nodes, the cell is curved to meet them."""
        mesh, file = self.domain.mesh, self.domain.file
        if self.degree == 1:
            return mesh.p.T
        if self.curved_nodes is not None:
            return self.curved_nodes
        nodes = averaging(mesh.nvertices, midpoint_parents(mesh)) @ mesh.p.T
        if file and self.is_curved:
            given = self.file_nodes >= 0
            offsets = np.zeros_like(nodes)
            offsets[given] = file.points[self.file_nodes[given]][:, file.axes] - nodes[given]
            if isinstance(mesh, skfem.MeshHex):  # with 20 nodes, its centres follow its edges
                edges = offsets[mesh.nvertices :]
                centres = np.vstack(
                    [edges[mesh.f2e].sum(axis=0) / 2, edges[mesh.t2e].sum(axis=0) / 4]
                )
                offsets[-len(centres) :] += ~given[-len(centres) :, None] * centres
            nodes += offsets
        return nodes

    @property
    def is_curved(self) -> bool:
        further = self.file_nodes[self.domain.mesh.nvertices :]
        return self.degree == 2 and (self.curved_nodes is not None or further.max() >= 0)

    @cached_property
    def _geometry(self) -> skfem.Mesh:
        mesh = self.domain.mesh
        return _CURVED_MESHES[len(mesh.t)](self.nodes.T.copy(), mesh.t) if self.is_curved else mesh

    @property
    def _order(self) -> int:
        """Of the quadrature. Those of order 3 and 4 have negative weights."""
        mesh = self.domain.mesh
        # Long 1-D elements get more Gauss points, so that even a coarse mesh resolves the fields.
        if mesh.dim() == 1:
            return 2 * max(3, 256 // mesh.nelements) - 1
        return 2 if self.degree == 1 else 5

    def basis(self, vector: bool = False) -> skfem.CellBasis:
        element = skfem.ElementVector(self.element) if vector else self.element
        return skfem.Basis(self._geometry, element, intorder=self._order, disable_doflocs=True)

    def stiffness_and_mass(self) -> tuple[Form, Form]:
        basis = self.basis()
        if self.is_curved:
            _check_not_folded(basis)
        shapes, axes = [shape for (shape,) in basis.basis], range(self.domain.mesh.dim())
        grads = [self._operators(basis, [shape.grad[axis] for shape in shapes]) for axis in axes]
        mass = self._mass(basis)
        by_component = [each for component in zip(*grads, strict=True) for each in component]
        return replace(mass, operators=by_component), mass

    def cell_measures(self) -> np.ndarray:
        element = self.domain.mesh.elem()
        return skfem.Basis(self._geometry, element, intorder=self._order).dx.sum(axis=1)

    def on_facets(self, facets: np.ndarray) -> Form:
        """The form ∫ u·v over these facets."""
        options = {"facets": facets, "intorder": self._order, "disable_doflocs": True}
        return self._mass(skfem.FacetBasis(self._geometry, self.element, **options))

    def _mass(self, basis: skfem.AbstractBasis) -> Form:
        points = np.asarray(basis.global_coordinates()).reshape(self.domain.mesh.dim(), -1).T
        values = self._operators(basis, [np.asarray(shape) for (shape,) in basis.basis])
        return Form(points, basis.dx.ravel(), values)

    def _operators(self, basis: skfem.AbstractBasis, local: list[np.ndarray]) -> list[Matrix]:
        """From the unknowns to the points, for each component. `local` has each shape's values."""
        columns = np.repeat(basis.element_dofs.T, basis.dx.shape[1], axis=0).ravel()
        starts = np.arange(0, len(columns) + 1, len(local), dtype=np.int32)
        entries = np.stack([np.broadcast_to(each, basis.dx.shape) for each in local], axis=-1)
        whole = sparse.csr_array((entries.ravel(), columns, starts), (basis.dx.size, basis.N))
        scalar = whole[:, self.free_nodes]
        scalar.sum_duplicates()  # or SciPy would later reorder the values that components share
        shape = scalar.shape[0], self.components * scalar.shape[1]
        return [
            sparse.csr_array(
                (scalar.data, self.components * scalar.indices + k, scalar.indptr), shape
            )
            for k in range(self.components)
        ]

    def at(self, points: np.ndarray) -> Matrix:
        """The shape functions of the free nodes at these points."""
        straight = skfem.Basis(self.domain.mesh, self.element, intorder=2)
        try:
            return sparse.csr_array(straight.probes(points.T))[:, self.free_nodes]
        except ValueError as error:
            raise IclopsError("the two discretisations do not cover the same domain") from error


def _check_not_folded(basis: skfem.CellBasis) -> None:
    volumes = basis.mapping.detDF(basis.X)
    if (folded := volumes.min(axis=1) * volumes.max(axis=1) <= 0).any():
        where = place(np.asarray(basis.global_coordinates())[:, folded.argmax()].mean(axis=1))
        raise IclopsError(
            f"the curved cell at {where} is inverted; mesh that region again, or use degree 1"
        )
