"""The degrees of freedom of Lagrange elements of degree 1 or 2, and where their nodes lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import skfem

from iclops.core.mesh_file import BETWEEN
from iclops.pde.domain import Domain, averaging, midpoint_parents

# By a cell's number of corners.
_SECOND_DEGREE = {
    2: skfem.ElementLineP2, 3: skfem.ElementTriP2, 4: skfem.ElementTetP2, 8: skfem.ElementHex2,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Dofs:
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
    def has_further_nodes(self) -> bool:
        """Whether the file has second-order cells, which may be curved."""
        file = self.domain.file
        return file is not None and any(kind in BETWEEN for kind, _ in file.blocks)

    @property
    def is_curved(self) -> bool:
        further = self.file_nodes[self.domain.mesh.nvertices :]
        return self.degree == 2 and (self.curved_nodes is not None or further.max() >= 0)
