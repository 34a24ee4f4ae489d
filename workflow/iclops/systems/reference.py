"""Errors against the solution on a much finer mesh, as in Corollary 2."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import splu

from iclops.core.scores import Score, ratio_of_means
from iclops.core.weights import Arrays
from iclops.pde.assembly import dense
from iclops.pde.domain import Domain
from iclops.pde.elements import Elements
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.evaluation import Method
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.one_layer.layer import OneLayer, squared_norms
from iclops.systems.solvers import Fixed

TASKS = 50


def reference_scores(
    methods: list[Method],
    family: Elliptic,
    covariates: Covariates,
    draws: Arrays,
    refinements: int,
    lengths: tuple[int, ...],
) -> Iterator[Score]:
    """`discretisation_mse` of the exact coarse solver, and `reference_mse` of linear models.

    The meshes are nested, so the reference splits into its H¹ projection on the coarse space and
    an orthogonal remainder that no method can reach.
    """
    draws = {name: values[:TASKS] for name, values in draws.items()}
    coarse, whitening = family.built, Whitening.of(family, covariates)
    mesh = family.domain.mesh.refined(refinements)
    fine = Elements(Domain(mesh, [], []), 1, 1, mesh.boundary_facets()).space
    prolong = dense(coarse.at(fine.on_nodes.T @ fine.nodes))
    sources = covariates.factor_on(fine, coarse.size)
    project = np.linalg.solve(whitening.weight.T, (fine.full_gram @ prolong).T)
    projections, norms = [], []
    for matrix in family.full_matrices(fine, draws):
        solutions = splu(matrix.tocsc()).solve(sources)
        projections.append(project @ solutions)
        norms.append(np.vdot(solutions, fine.full_gram @ solutions))
    projected, truth = np.array(projections), np.array(norms)
    remainder, loads = truth - squared_norms(projected), prolong.T @ sources

    def error(estimates: np.ndarray) -> np.ndarray:
        return remainder + squared_norms(whitening.weight @ estimates @ loads - projected)

    operators = np.linalg.inv(family.assemble(draws))
    yield Score(
        "least_squares", "discretisation_mse", None, ratio_of_means(error(operators), truth)
    )
    for method in methods:
        if isinstance(layer := method.predict, OneLayer):
            bias = error(layer.P @ operators @ whitening.root @ whitening.root.T @ layer.Q)
            variance = layer.risk(operators, whitening).variance
            for length in lengths:
                yield method.score("reference_mse", length, bias + variance / length, truth)
        elif isinstance(method.predict, Fixed):
            yield method.score("reference_mse", None, error(method.predict.operator), truth)
