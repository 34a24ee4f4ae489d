"""Spaces on a mesh: Lagrange elements of degree 1 or 2, and finite differences."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import skfem
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.pde.assembly import Form, Matrix
from iclops.pde.dofs import Dofs
from iclops.pde.space import Space

# By a cell's number of corners.
_CURVED_MESHES = {3: skfem.MeshTri2, 4: skfem.MeshTet2, 8: skfem.MeshHex2}


class Elements(Dofs):
    """Gives the forms on these degrees of freedom, by quadrature."""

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

    @cached_property
    def space(self) -> Space:
        basis = self.basis()
        if self.is_curved:
            _check_not_folded(basis)
        shapes, axes = [shape for (shape,) in basis.basis], range(self.domain.mesh.dim())
        grads = [self._operators(basis, [shape.grad[axis] for shape in shapes]) for axis in axes]
        mass = self._mass(basis)
        by_component = [each for component in zip(*grads, strict=True) for each in component]
        on_nodes = sparse.eye_array(self.components * basis.N, format="csc")[:, self.free].tocsr()
        stiffness = replace(mass, operators=by_component)
        return Space(stiffness, mass, self._at, self.nodes, on_nodes, self)

    def cell_measures(self) -> np.ndarray:
        element = self.domain.mesh.elem()
        return skfem.Basis(self._geometry, element, intorder=self._order).dx.sum(axis=1)

    def mass_form(self) -> Form:
        return self._mass(self.basis())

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

    def _at(self, points: np.ndarray) -> Matrix:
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


def difference_space(elements: Elements) -> Space:
    """The three- or five-point scheme on a regular grid, times the cell volume.

    That factor makes the right-hand side a load vector. Errors are those of the P1 interpolant.
    """
    space, mesh = elements.space, elements.domain.mesh
    start, end = mesh.t if mesh.dim() == 1 else mesh.facets
    along_axis = np.count_nonzero(space.nodes[end] - space.nodes[start], axis=1) == 1
    start, end = start[along_axis], end[along_axis]
    spacing = np.linalg.norm(space.nodes[end[0]] - space.nodes[start[0]])
    volume = spacing ** mesh.dim()
    midpoints = (space.nodes[start] + space.nodes[end]) / 2
    difference = (space.on_nodes[end] - space.on_nodes[start]) / spacing
    interior = elements.free_nodes
    return replace(
        space,
        stiffness=Form(midpoints, np.full(len(start), volume), [difference]),
        mass=Form(space.nodes[interior], np.full(space.size, volume), [space.on_nodes[interior]]),
        interpolants=space,
    )
