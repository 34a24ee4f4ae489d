import numpy as np
import pytest
import skfem
from scipy import stats
from scipy.integrate import quad
from scipy.sparse.linalg import spsolve
from skfem.helpers import dot, grad

from iclops.pde.field import RandomField
from iclops.pde.forms import dense
from iclops.pde.space import convert, element_space, sine_space
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.reference import Reference
from support import ROOT

RING = str(ROOT / "config/examples/inputs/ring.msh")


def pde(rng, count=2, **space):
    rough = {"field": "lognormal", "amplitude": 3, "modes": 8}
    family = Systems.resolve(
        {"family": "elliptic", "space": space, "diffusion": rough, "potential": rough}
    )
    return family, family.draw(rng, count)


@pytest.mark.parametrize(
    "space",
    [{"dim": 9}, {"mesh": "square", "refine": 2}, {"mesh": "lshape", "refine": 2}, {"mesh": RING}],
)
def test_p1_assembly_equals_scikit_fems(rng, space):
    family, draws = pde(rng, basis="p1", **space)
    mesh = family.domain.mesh
    basis = skfem.Basis(mesh, mesh.elem(), intorder=15 if mesh.dim() == 1 else 2)
    low, extent = mesh.p.min(axis=1), np.ptp(mesh.p, axis=1)
    points = (np.asarray(basis.global_coordinates()).reshape(mesh.dim(), -1).T - low) / extent
    form = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v)) + w.V * u * v)
    interior = np.ix_(mesh.interior_nodes(), mesh.interior_nodes())
    a, v = (getattr(family, k).values(draws[k], points).reshape(2, *basis.dx.shape) for k in draws)
    for task, ours in enumerate(family.assemble(draws)):
        theirs = form.assemble(basis, a=a[task], V=v[task]).toarray()[interior]
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    np.testing.assert_allclose(
        family.gram(), form.assemble(basis, a=1, V=1).toarray()[interior], atol=1e-10
    )


def test_sine_assembly_equals_adaptive_quadrature(rng):
    family, draws = pde(rng, dim=32)
    matrix = family.assemble(draws)[0]

    def integrand(x, j, k):
        a, v = (getattr(family, name).values(draws[name], np.array([[x]]))[0, 0] for name in draws)
        return 2 * (a * j * k * np.cos(j * x) * np.cos(k * x) + v * np.sin(j * x) * np.sin(k * x))

    for j, k in [(1, 1), (2, 5), (31, 32)]:
        expected = quad(integrand, 0, 1, (j * np.pi, k * np.pi), limit=200)[0]
        assert matrix[j - 1, k - 1] == pytest.approx(expected, rel=1e-7)


def test_constant_coefficients_make_the_sine_matrix_diagonal(rng):
    a, v = ({"field": "constant", "value": value} for value in (0.5, 3))
    family = Systems.resolve(
        {"family": "elliptic", "space": {"dim": 4}, "diffusion": a, "potential": v}
    )
    laplacian = np.diag(np.pi * np.arange(1, 5)) ** 2
    np.testing.assert_allclose(family.sample(rng, 1)[0], laplacian / 2 + 3 * np.eye(4), atol=1e-9)
    np.testing.assert_allclose(family.gram(), laplacian + np.eye(4), atol=1e-12)


def manufactured_errors(space, exact_gradient_at):
    """The L² and H¹ errors for u = Π sin(πx), a = 1 + x and V = 2."""
    x = space.mass.points
    u = np.sin(np.pi * x).prod(axis=1)
    source = ((1 + x[:, 0]) * x.shape[1] * np.pi**2 + 2) * u - gradient(x)[0]
    matrix = space.stiffness.matrix(1 + space.stiffness.points[:, 0]) + space.mass.matrix(2.0)
    solution = spsolve(matrix.tocsc(), space.mass.operators[0].T @ (space.mass.weights * source))
    values, slopes = exact_gradient_at.mass, exact_gradient_at.stiffness
    l2 = (
        values.weights
        @ (values.operators[0] @ solution - np.sin(np.pi * values.points).prod(axis=1)) ** 2
    )
    h1 = sum(
        slopes.weights @ (d @ solution - g) ** 2
        for d, g in zip(slopes.operators, gradient(slopes.points), strict=True)
    )
    return np.sqrt([l2, h1])


def gradient(x):
    others = np.sin(np.pi * x[:, ::-1]) if x.shape[1] == 2 else 1
    return (np.pi * np.cos(np.pi * x) * others).T


@pytest.mark.parametrize("basis", ["p1", "fd"])
@pytest.mark.parametrize("domain", ["interval", "square", "lshape"])
def test_convergence_rates_on_a_manufactured_solution(rng, basis, domain):
    sizes = {"interval": [{"dim": 31}, {"dim": 63}], "square": [{"refine": 4}, {"refine": 5}]}
    errors = []
    for size in sizes.get(domain, [{"refine": 3}, {"refine": 4}]):
        family, _ = pde(rng, basis=basis, mesh=domain, **size)
        errors.append(manufactured_errors(family.built, element_space(family.elements)))
    np.testing.assert_allclose(np.log2(errors[0] / errors[1]), [2, 1], atol=0.05)


def test_eigenfunctions_are_those_of_the_laplacian(rng):
    family, draws = pde(rng, basis="eigen", mesh="square", refine=5, dim=4)
    np.testing.assert_allclose(family.mass(), np.eye(4), atol=1e-10)
    np.testing.assert_allclose(
        np.diag(family.gram()), 1 + np.pi**2 * np.array([2, 5, 5, 8]), rtol=0.02
    )
    full, basis = pde(rng, basis="p1", mesh="square", refine=5)[0], family.built.modes
    np.testing.assert_allclose(
        family.assemble(draws), basis.T @ full.assemble(draws) @ basis, atol=1e-9
    )


def test_eigenfunctions_do_not_depend_on_the_eigensolver(rng):
    """The ring's eigenvalues come in pairs. One size takes the sparse solver, one the dense."""
    few, many = (pde(rng, basis="eigen", mesh=RING, dim=size)[0].built.modes for size in (4, 20))
    np.testing.assert_allclose(few, many[:, :4], atol=1e-6)


@pytest.mark.parametrize(
    ("trained", "tested"), [("p1", "fd"), ("fd", "p1"), ("sine", "p1"), ("p1", "sine")]
)
def test_another_scheme_converts_to_the_training_coordinates(trained, tested):
    errors = []
    for dim in (31, 63):
        (ours, draws), (other, _) = (
            pde(np.random.default_rng(0), basis=b, dim=dim) for b in (trained, tested)
        )
        whitening = Whitening.of(ours, Covariates.resolve({"beta": 4}))
        truth, given = (np.linalg.inv(family.assemble(draws)) for family in (ours, other))
        convert(given, other.built, ours.built)
        difference = given - truth
        errors.append(
            np.linalg.norm(whitening.whitened(difference))
            / np.linalg.norm(whitening.whitened(truth))
        )
    assert errors[0] < 0.02
    assert errors[1] < errors[0] / 2


def test_fields_and_sources_have_the_stated_covariance(rng):
    field = RandomField.resolve(
        {"field": "lognormal", "amplitude": 2, "alpha": 3, "beta": 1, "modes": 4000}
    )
    # The Green's function of −Δ + 3 at the midpoint.
    variance = 4 * np.tanh(np.sqrt(3) / 2) / (2 * np.sqrt(3))
    assert np.sum(np.log(field.values(np.eye(4000), np.array([[0.5]]))) ** 2) == pytest.approx(
        variance, rel=1e-3
    )
    root = Whitening.of(pde(rng, dim=8)[0], Covariates.resolve({"alpha": 3, "beta": 2})).root
    np.testing.assert_allclose(root, np.diag(1 / ((np.pi * np.arange(1, 9)) ** 2 + 3)), atol=1e-7)
    np.testing.assert_allclose(dense(sine_space(8).mass.matrix()), np.eye(8), atol=1e-12)


def test_a_lognormal_field_is_lognormal_about_its_scale(rng):
    field = RandomField.resolve({"field": "lognormal", "scale": 5, "alpha": 0, "beta": 1})
    values = field.values(field.draw(rng, 2000, 1), np.array([[0.5]]))[:, 0]
    # With these α and β the logarithm is a Brownian bridge.
    assert stats.kstest(values, stats.lognorm(0.5, scale=5).cdf).pvalue > 1e-3


def test_a_piecewise_field_has_a_value_for_each_cell(rng):
    field = RandomField.resolve({"field": "piecewise", "cells": 2})
    draws, corners = field.draw(rng, 1, 2), np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    for points in (corners, 0.4 + 0.2 * corners):
        np.testing.assert_array_equal(field.values(draws, points), draws)


def test_reference_scores_equal_the_errors_of_interpolated_solutions(rng):
    (family, draws), law = pde(rng, basis="p1", dim=3), Covariates.resolve({"family": "white"})
    fine, _ = pde(rng, basis="p1", dim=15)
    nodes = [each.built.on_nodes.T @ each.built.nodes[:, 0] for each in (family, fine)]
    hats = np.maximum(0, 1 - 4 * np.abs(nodes[1][:, None] - nodes[0]))
    sources, weight = np.linalg.cholesky(fine.mass()), np.linalg.cholesky(fine.gram()).T
    truth = weight @ np.linalg.solve(fine.assemble(draws), sources[None])
    coarse = weight @ hats @ np.linalg.solve(family.assemble(draws), hats.T @ sources[None])
    oracle = OneLayer.oracle(Whitening.of(family, law))
    half = OneLayer(oracle.P / 2, oracle.Q)
    scores = reference_scores(half, Reference(family, law, draws, 2), 10**12)
    expected = [np.sum((each - truth) ** 2) / np.sum(truth**2) for each in (coarse, coarse / 2)]
    assert [score.estimate.value for score in scores] == pytest.approx(expected)


@pytest.mark.parametrize(("covariates", "rate"), [("smooth", 2), ("white", 1)])
def test_corollary_2s_discretisation_rate(covariates, rate):
    errors = []
    for dim in (15, 31):
        family, draws = pde(np.random.default_rng(0), basis="p1", dim=dim)
        law = Covariates.resolve({"family": covariates})
        oracle = OneLayer.oracle(Whitening.of(family, law))
        exact, total = (
            s.estimate.value
            for s in reference_scores(oracle, Reference(family, law, draws, 3), 1000)
        )
        # The coarse solution's squared norm is that of the reference, up to about the error.
        assert total - exact == pytest.approx((dim + 1) / 1000, rel=2 * exact)
        errors.append(exact)
    assert np.log2(errors[0] / errors[1]) == pytest.approx(rate, abs=0.1)


def reference_scores(layer, reference, length):
    return [reference.discretisation_error(), *reference.scores(layer, [length])]
