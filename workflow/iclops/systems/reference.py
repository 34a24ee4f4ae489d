"""Errors against the solution on a much finer mesh, as in Corollary 2."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse.linalg import splu

from iclops.core.scores import Score, ratio_of_means
from iclops.core.weights import Arrays
from iclops.pde.domain import Domain
from iclops.pde.elements import Elements
from iclops.pde.forms import dense
from iclops.pde.space import element_space
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.families._pde import Pde
from iclops.systems.one_layer.layer import OneLayer, squared_norms
from iclops.systems.solvers import Fixed

TASKS = 50


class Reference:
    """The solutions of some test tasks on a refined mesh.

    The meshes are nested, so each splits into its H¹ projection on the coarse space and an
    orthogonal remainder that no method can reach.
    """

    def __init__(self, family: Pde, covariates: Covariates, draws: Arrays, times: int) -> None:
        draws = {name: values[:TASKS] for name, values in draws.items()}
        coarse, self.whitening = family.built, Whitening.of(family, covariates)
        mesh = family.domain.mesh.refined(times)
        fine = element_space(Elements(Domain(mesh, [], []), 1, 1, mesh.boundary_facets()))
        prolong = dense(coarse.at(fine.on_nodes.T @ fine.nodes))
        sources = covariates.factor_on(fine, coarse.size)
        project = np.linalg.solve(self.whitening.weight.T, (fine.full_gram @ prolong).T)

        projections, norms = [], []
        for matrix in family.full_matrices(fine, draws):
            solutions = splu(matrix.tocsc()).solve(sources)
            projections.append(project @ solutions)
            norms.append(np.vdot(solutions, fine.full_gram @ solutions))
        self.projected, self.truth = np.array(projections), np.array(norms)
        self.remainder, self.loads = self.truth - squared_norms(self.projected), prolong.T @ sources
        self.operators = np.linalg.inv(family.assemble(draws))

    def discretisation_error(self) -> Score:
        """That of the exact coarse solver."""
        error = ratio_of_means(self._errors(self.operators), self.truth)
        return Score("discretisation_mse", None, error, method="least_squares")

    def scores(self, solver: OneLayer | Fixed, lengths: Sequence[int]) -> Iterator[Score]:
        if isinstance(solver, Fixed):
            errors: dict[int | None, np.ndarray] = {None: self._errors(solver.operator)}
        else:
            root = self.whitening.root
            bias = self._errors(solver.P @ self.operators @ root @ root.T @ solver.Q)
            variance = solver.risk(self.operators, self.whitening).variance
            errors = {length: bias + variance / length for length in lengths}
        for length, each in errors.items():
            yield Score("reference_mse", length, ratio_of_means(each, self.truth))

    def _errors(self, estimates: np.ndarray) -> np.ndarray:
        misses = self.whitening.weight @ estimates @ self.loads - self.projected
        return self.remainder + squared_norms(misses)
