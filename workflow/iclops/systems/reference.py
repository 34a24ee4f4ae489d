"""Errors against the solution on a much finer mesh, as in Corollary 2."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import splu

from iclops.common.scores import Score, ratio_of_means
from iclops.common.weights import Arrays
from iclops.pde.assembly import dense
from iclops.pde.elements import p1_space
from iclops.systems.baselines import Fixed
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.evaluation import Method
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.one_layer.layer import OneLayer, squared_norms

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
    coarse, whitening = family.space.built, Whitening.of(family, covariates)
    fine = p1_space(family.space.triangulation().refined(refinements))
    prolong = dense(coarse.at(fine.on_nodes.T @ fine.nodes))
    sources = covariates.factor_on(fine, coarse.size)
    project = np.linalg.solve(whitening.weight.T, (fine.gram @ prolong).T)
    (stiffness, diffusions), (mass, potentials) = family.terms(fine, draws)
    projections, norms = [], []
    for diffusion, potential in zip(diffusions, potentials, strict=True):
        matrix = stiffness.matrix(diffusion) + mass.matrix(potential)
        solutions = splu(matrix.tocsc()).solve(sources)
        projections.append(project @ solutions)
        norms.append(np.vdot(solutions, fine.gram @ solutions))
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
