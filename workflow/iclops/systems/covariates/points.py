from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.spatial import KDTree

from iclops.core.errors import IclopsError
from iclops.core.settings import refuse
from iclops.core.streams import stream
from iclops.pde.forms import Matrix, dense
from iclops.systems.covariance import Covariates, Sampler
from iclops.systems.families._pde import Pde
from iclops.systems.family import Systems

_LEAST_SHARE = 1e-3
"""Of white noise in the covariance, which loads on the boundary alone would leave singular."""


class Points(Covariates):
    """For a PDE on a mesh: x is a load of size 1 at or around one random node.

    Its sign is random, and for a vector so is its axis.
    """

    sentence = (
        "x is a unit load around one random node, with a radius of {radius} times the mesh's "
        "length (on the boundary alone: {on_boundary}); Σ is the covariance of x"
    )

    radius: Annotated[float, Field(ge=0, le=0.5)] = 0
    """The load is spread evenly over the nodes within this distance, as a share of the longest side
    of the mesh's box. With 0 it is a point load."""
    on_boundary: bool = False
    """Whether it is a flux through the boundary, in place of a source in the volume."""

    @property
    def _is_gaussian(self) -> bool:
        return False

    def factor(self, tasks: Systems) -> np.ndarray:
        assert isinstance(tasks, Pde)
        loads = dense(tasks.built.in_basis(self._loads(tasks)))
        loads /= np.sqrt(len(loads))
        size = np.linalg.norm(loads) / np.sqrt(tasks.size)
        return np.hstack([loads.T, _LEAST_SHARE * size * np.eye(tasks.size)])

    def sampler(self, tasks: Systems) -> Sampler:
        assert isinstance(tasks, Pde)
        return _one_of(tasks.built.in_basis(self._loads(tasks)))

    def _whole_loads(self, tasks: Pde) -> Sampler:
        return _one_of(self._loads(tasks))

    def _loads(self, tasks: Pde) -> Matrix:
        """One a row, around up to 2,048 nodes."""
        elements, space = tasks.elements, tasks.whole.space
        mass, nodes = space.full_mass, elements.free_nodes
        if self.on_boundary:
            facets = np.setdiff1d(elements.domain.mesh.boundary_facets(), elements.fixed_facets)
            if not len(nodes := np.intersect1d(nodes, elements.nodes_on(facets))):
                raise IclopsError("covariates.on_boundary: every node of the boundary is fixed")
            assert space.elements
            mass = space.elements.on_facets(facets).matrix()
        centres = KDTree(space.nodes[stream(0, "centres").permutation(nodes)[:2048]])
        near = centres.sparse_distance_matrix(
            KDTree(space.nodes), self.radius * space.extent.max(), output_type="ndarray"
        )
        shape = centres.n, len(space.nodes)
        spots = sparse.csr_array((np.ones(len(near)), (near["i"], near["j"])), shape)
        loads = sparse.kron(spots, sparse.eye_array(space.components), "csr")
        loads = (loads @ mass if self.radius else loads)[:, elements.free]
        return sparse.csr_array(loads / abs(loads).sum(axis=1).clip(1e-300)[:, None])

    def check_suits(self, tasks: Systems) -> None:
        if not isinstance(tasks, Pde) or tasks.space.basis == "sine":
            refuse(("family", "needs a PDE on a mesh, with the basis p1, p2, fd or eigen"))
        if self.on_boundary and all(b.condition == "dirichlet" for b in tasks.boundaries.values()):
            refuse(("on_boundary", "needs a boundary that is not fixed"))


def _one_of(loads: Matrix) -> Sampler:
    def sample(rng: np.random.Generator, count: int) -> np.ndarray:
        chosen = dense(loads[rng.integers(loads.shape[0], size=count)])
        return chosen * rng.choice([-1, 1], (count, 1))

    return sample
