"""Calibration against scikit-fem's solutions, finite differences and closed forms."""

import numpy as np
import pytest
import skfem
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import spsolve
from skfem.helpers import dot, grad

from iclops.core.errors import IclopsError
from iclops.pde import solvers
from iclops.pde.calibration import cells, unknown
from iclops.pde.calibration.calibrator import Calibrator
from iclops.pde.calibration.design import best_load, best_sensor
from iclops.pde.equation import Equation
from iclops.pde.sensors import probes
from iclops.pde.whole_mesh import System, WholeMesh
from iclops.systems.covariance import Covariates
from iclops.systems.family import Systems

FIELD = {"field": "lognormal", "amplitude": 6, "modes": 16}
ENDS = {"xmin": "dirichlet", "xmax": "dirichlet", "rest": "neumann"}
SQUARE = {"basis": "p1", "mesh": "square", "refine": 4}
EVERYTHING = {
    "potential": {"field": "piecewise", "cells": 2},
    "velocity": {"drift": 1, "eddies": 2, "modes": 4},
    "boundaries": {
        "xmin": {"condition": "dirichlet", "value": 3},
        "xmax": {"condition": "robin", "coefficient": FIELD, "flux": 2},
        "rest": "neumann",
    },
}
PROBLEMS = {
    "triangles": EVERYTHING,
    "fast flow": EVERYTHING | {"diffusion": FIELD | {"scale": 0.01}},
    "degree 2": EVERYTHING | {"space": SQUARE | {"basis": "p2", "refine": 3}, "time_step": 0.1},
    "differences": {"space": SQUARE | {"basis": "fd"}, "boundaries": {}, "potential": FIELD},
    "hexahedra": {
        "space": {"basis": "p1", "mesh": "bracket", "refine": 1},
        "materials": {"wall": {"diffusion": {"field": "piecewise", "cells": 1}}},
    },
}


class Problem:
    def __init__(self, **changes):
        tasks = {"space": SQUARE, "diffusion": FIELD, "potential": 0, "boundaries": ENDS}
        self.family = Systems.resolve({"family": "elliptic"} | tasks | changes)
        self.mesh = self.family.whole
        self.calibrator = Calibrator(self.mesh, self.family.equation)
        self.loads = Covariates.resolve({"family": "smooth", "beta": 1}).mesh_sampler(self.family)
        self.nodes = self.mesh.elements.nodes[self.mesh.elements.free_nodes]

    def task(self, rng):
        (matrix,) = self.family.full_matrices(self.mesh.space, self.family.draw(rng, 1))
        return System(self.mesh, matrix).solve

    def by_scikit_fem(self, diffusion):
        """For a coefficient in each cell."""
        mesh, free = self.family.domain.mesh, self.mesh.free
        form = skfem.BilinearForm(lambda u, v, w: diffusion[:, None] * dot(grad(u), grad(v)))
        matrix = form.assemble(skfem.Basis(mesh, mesh.elem()))[free][:, free]
        return lambda loads: spsolve(matrix.tocsc(), loads.T).T.reshape(loads.shape)

    @property
    def centres(self):
        mesh = self.family.domain.mesh
        return mesh.p.T[mesh.t].mean(axis=0)

    def sensors(self, rng, count):
        return probes(self.mesh.elements, rng.permutation(self.nodes)[:count], str)

    def read(self, at, solutions, rng, noise):
        readings = (at @ self.mesh.states(solutions).T).T
        noise *= np.sqrt(np.mean(readings**2))
        return readings + noise * rng.standard_normal(readings.shape), noise

    def errors(self, posterior, solve, query):
        answers = posterior.solve(query)
        return self.mesh.relative(answers, solve(query)), posterior.errors(answers).bound


@pytest.fixture(scope="module")
def plain():
    return Problem()


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_jacobian_is_that_of_finite_differences(rng, name):
    problem = Problem(**PROBLEMS[name])
    coefficients = problem.calibrator.coefficients
    weights, step = 0.3 * rng.standard_normal((2, coefficients.count))
    state = rng.standard_normal(len(problem.mesh.fixed_values))
    ahead, behind = (coefficients.at(weights + h * step).system.rows @ state for h in (1e-7, -1e-7))
    found = coefficients.at(weights).jacobian(state) @ step
    np.testing.assert_allclose(found, (ahead - behind) / 2e-7, atol=1e-5 * np.abs(found).max())


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_stored_problem_is_solved_exactly_from_clean_solutions(rng, name):
    problem = Problem(**PROBLEMS[name])
    mesh = WholeMesh.restore(problem.mesh.arrays(), problem.mesh.about())
    calibrator = Calibrator(mesh, Equation.restore(*problem.family.equation.stored()))
    solve, loads = problem.task(rng), problem.loads(rng, 3)
    posterior = calibrator.condition(loads, solve(loads))
    errors, bounds = problem.errors(posterior, solve, np.eye(len(mesh.free))[::40])
    assert (errors < bounds).all()
    assert bounds.max() < 1e-6


def test_a_stored_equation_runs_no_code(plain):
    arrays, about = plain.family.equation.stored()
    about["laws"]["diffusion"]["diffusion"]["field"] = "mine.py:Field"
    with pytest.raises(IclopsError, match=r"a field that iclops lacks: mine\.py"):
        Equation.restore(arrays, about)


@pytest.mark.parametrize(("most", "tolerance"), [(10**6, 1e-5), (0, 1e-2)])
def test_an_inclusion_that_the_prior_lacks_is_found(rng, plain, monkeypatch, most, tolerance):
    monkeypatch.setitem(cells._MOST_FACTORISED, 2, most)
    diffusion = np.where(np.linalg.norm(plain.centres - 0.4, axis=1) < 0.2, 10.0, 1.0)
    solve, loads = plain.by_scikit_fem(diffusion), plain.loads(rng, 5)
    posterior = plain.calibrator.condition(loads, solve(loads))
    errors, bounds = plain.errors(posterior, solve, np.eye(len(plain.nodes))[::10])
    assert errors.max() < tolerance
    assert np.mean(errors < bounds) > 0.75
    value, _ = posterior.coefficients()["diffusion"]
    assert np.median(np.abs(value / diffusion - 1)) < tolerance


def test_the_bound_from_sensors_covers_nine_in_ten_and_the_noise_is_found(rng, plain):
    covered, noises, scores = [], [], []
    for _ in range(60):
        draws, at, loads = plain.family.draw(rng, 1), plain.sensors(rng, 25), plain.loads(rng, 4)
        (term, _) = plain.family.equation.terms(plain.mesh.space)
        diffusion = term.coefficient.of_first(draws).reshape(-1, 3).mean(axis=1)
        solve = plain.by_scikit_fem(diffusion)
        readings, noise = plain.read(at, solve(loads), rng, 0.01)
        posterior = plain.calibrator.condition(loads, readings, at)
        covered.append(np.less(*plain.errors(posterior, solve, plain.loads(rng, 4))))
        value, std = posterior.coefficients()["diffusion"]
        noises.append(posterior.noise / noise)
        scores.append((value - diffusion) / std)
    assert 0.82 < np.mean(covered) < 0.98
    assert np.median(noises) == pytest.approx(1, abs=0.15)
    assert np.mean(np.abs(scores) < 1) == pytest.approx(0.68, abs=0.08)


def test_a_large_mesh_gets_the_same_posterior_by_multigrid_and_boxes(rng, monkeypatch):
    def posterior():
        problem, rng = Problem(**PROBLEMS["hexahedra"]), np.random.default_rng(0)
        solve, at, loads = problem.task(rng), problem.sensors(rng, 30), problem.loads(rng, 3)
        found = problem.calibrator.condition(
            loads, problem.read(at, solve(loads), rng, 0.01)[0], at
        )
        return problem.errors(found, solve, problem.loads(rng, 4))

    errors, bounds = posterior()
    monkeypatch.setattr(solvers, "MOST_FACTORISED", 0)
    monkeypatch.setattr(unknown, "MOST_EXACT_POINTS", 0)
    other_errors, other_bounds = posterior()
    np.testing.assert_allclose(other_errors, errors, rtol=0.1)
    np.testing.assert_allclose(other_bounds, bounds, rtol=0.35)


def test_noise_on_whole_solutions_is_averaged_out_and_not_fitted(rng, plain):
    solve, loads = plain.task(rng), plain.loads(rng, 40)
    readings, noise = plain.read(plain.mesh.at_unknowns, solve(loads), rng, 0.02)
    posterior = plain.calibrator.condition(loads, readings)
    errors, bounds = plain.errors(posterior, solve, plain.loads(rng, 8))
    assert posterior.noise == pytest.approx(noise, rel=0.2)
    assert (
        max(errors.max(), bounds.max()) < 0.01 < plain.mesh.relative(readings, solve(loads)).min()
    )


def test_a_part_that_no_load_strains_gets_a_wide_bound(rng, tmp_path):
    """Beyond the last load of a bar with a free end, u is flat, and hides any coefficient."""
    problem = Problem(
        space={"basis": "p1", "dim": 99}, boundaries={"xmin": "dirichlet", "rest": "neumann"}
    )
    solve = problem.by_scikit_fem(np.where(problem.centres[:, 0] > 0.7, 0.5, 1.0))
    units = np.eye(len(problem.nodes))
    posterior = problem.calibrator.condition(units[[20, 50, 60]], solve(units[[20, 50, 60]]))
    errors, bounds = problem.errors(posterior, solve, units[[40, 99]])
    assert errors[0] < bounds[0] < 1e-6 < 0.1 < errors[1] < bounds[1]
    _, std = posterior.coefficients()["diffusion"]
    assert std[:55].max() < 1e-6 < 0.3 < std[65:].min()


@pytest.mark.parametrize("length", [1, 1000])
def test_dirichlet_values_alone_give_the_coefficient_but_for_its_scale(tmp_path, length):
    skfem.MeshTri().refined(4).scaled((length, length)).save(tmp_path / "plate.vtu")
    ends = ENDS | {"xmax": {"condition": "dirichlet", "value": 1}}
    problem = Problem(space={"basis": "p1", "mesh": str(tmp_path / "plate.vtu")}, boundaries=ends)
    diffusion = np.where(problem.centres[:, 0] < length / 4, 8.0, 2.0)
    exact = np.interp(problem.nodes[:, 0] / length, [0, 0.25, 1], [0, 1 / 13, 1])[None]
    posterior = problem.calibrator.condition(0 * exact, exact)
    value, std = posterior.coefficients()["diffusion"]
    assert posterior.cases.is_scale_free
    left, right = (np.median(value[diffusion == each]) for each in (8, 2))
    assert left / right == pytest.approx(4, rel=0.1)
    assert 0.5 < right < 2  # the prior's
    assert (std > 0.3 * value).all()


def test_copies_and_cases_without_a_load_change_nothing(rng, plain):
    solve, at, loads = plain.task(rng), plain.sensors(rng, 10), plain.loads(rng, 2)
    readings, twice = plain.read(at, solve(loads), rng, 0.01)[0], np.tile(np.arange(10), 2)
    once = plain.calibrator.condition(loads, readings, at)
    more = (np.vstack([each, each, 0 * each]) for each in (loads, readings[:, twice]))
    np.testing.assert_allclose(
        plain.calibrator.condition(*more, at[twice]).solve(loads), once.solve(loads)
    )
    with pytest.raises(IclopsError, match="row 2 is zero, but its load is not"):
        plain.calibrator.condition(loads, solve(loads) * [[1], [0]])


def test_more_clean_pairs_than_unknowns_solve_any_matrix(rng):
    problem = Problem(space={"basis": "p1", "dim": 5})
    operator, loads = rng.standard_normal((5, 5)) / 10, rng.standard_normal((9, 5))
    found = problem.calibrator.condition(loads[:7], loads[:7] @ operator).solve(loads[7:])
    np.testing.assert_allclose(found, loads[7:] @ operator, atol=1e-10)


def test_the_chosen_sensor_and_load_lower_the_bound_more_than_most(rng, plain):
    solve, loads, usual = plain.task(rng), plain.loads(rng, 2), plain.loads(rng, 4)
    places, offered = rng.permutation(plain.nodes)[:16], plain.loads(rng, 10)
    at = probes(plain.mesh.elements, places, str)

    def posterior(loads, rows):
        exact = plain.read(at[rows], solve(loads), rng, 0)[0]
        return plain.calibrator.condition(loads, exact, at[rows], 1e-4)

    def risk(loads, rows):
        found = posterior(loads, rows)
        return np.mean(found.errors(found.solve(usual)).estimate ** 2)

    first = list(range(6))
    risks = [risk(loads, [*first, row]) for row in range(6, 16)]
    assert risks[best_sensor(posterior(loads, first), usual, at[6:])] <= np.quantile(risks, 0.25)
    risks = [risk(np.vstack([loads, each]), first) for each in offered]
    assert risks[best_load(posterior(loads, first), usual, offered)] <= np.quantile(risks, 0.25)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(["lshape", "cube", "bracket"]), st.sampled_from([1, 2]), st.integers(0, 99))
def test_a_sensor_reads_a_polynomial_of_the_elements_degree_exactly(mesh, degree, seed):
    space = {"basis": "eigen", "dim": 1, "degree": degree, "mesh": mesh, "refine": 1}
    family, rng = (
        Systems.resolve({"family": "elliptic", "space": space}),
        np.random.default_rng(seed),
    )
    corners = family.domain.mesh.p.T[rng.permutation(family.domain.mesh.t.T)[:8]]
    points = np.einsum("sk,ska->sa", rng.dirichlet(np.full(corners.shape[1], 0.2), 8), corners)
    slope = rng.standard_normal(points.shape[1])
    found = probes(family.elements, points, str) @ (1 + family.elements.nodes @ slope) ** degree
    np.testing.assert_allclose(found, (1 + points @ slope) ** degree, atol=1e-10)


@pytest.mark.parametrize("peclet", [1.5, 5, 500])
def test_a_boundary_layer_is_exact_at_the_nodes(peclet):
    """−εu″ + u′ = 1 with u(0) = 0 and u(1) = 2. Without upwinding, the solution swings."""
    ends = {"xmin": "dirichlet", "xmax": {"condition": "dirichlet", "value": 2}}
    diffusion, errors = 0.05 / (2 * peclet), []
    for stabilise in ({}, {"stabilise": False}):
        problem = Problem(
            space={"basis": "p1", "dim": 19},
            diffusion=diffusion,
            velocity={"mean": [1]},
            boundaries=ends,
            **stabilise,
        )
        x = problem.nodes[:, 0]
        exact = x + np.exp((x - 1) / diffusion) * np.expm1(-x / diffusion) / np.expm1(
            -1 / diffusion
        )
        errors.append(
            np.abs(problem.task(np.random.default_rng(0))(np.full((1, 19), 0.05)) - exact)
        )
    assert errors[0].max() < 1e-12 < 0.2 < errors[1].max()


@pytest.mark.parametrize(
    "space",
    [
        SQUARE,
        SQUARE | {"basis": "p2", "refine": 3},
        {"basis": "eigen", "mesh": "cube", "refine": 3, "dim": 4},
    ],
)
def test_outside_its_layer_a_fast_flow_carries_the_source(rng, space):
    """With b = (1, 0) and f = 1, u tends to x as the diffusion vanishes."""
    flow = {"mean": [1, 0, 0][: 2 + (space["mesh"] == "cube")], "drift": 1e-3}
    problem = Problem(space=space, diffusion=1e-4, velocity=flow)
    draws, mesh = problem.family.draw(rng, 2), problem.mesh
    matrices = [System(mesh, each) for each in problem.family.full_matrices(mesh.space, draws)]
    (found,) = matrices[0].solve(mesh.space.full_mass.sum(axis=1)[None, mesh.free])
    x = problem.nodes[:, 0]
    assert np.abs(found - x)[x < 0.6].max() < 0.03
    expected = [problem.family.built.reduced(each.matrix) for each in matrices]
    np.testing.assert_allclose(problem.family.assemble(draws), expected, atol=1e-11)


def test_values_and_fluxes_give_the_closed_form():
    """−2u″ = 0 with u(0) = 300 and 2u′(1) + u(1) = 312 has u = 300 + 4x."""
    ends = {
        "xmin": {"condition": "dirichlet", "value": 300},
        "xmax": {"condition": "robin", "coefficient": 1, "flux": 312},
        "rest": "neumann",
    }
    problem = Problem(diffusion=2, boundaries=ends)
    found = problem.family.typical_system.solve(np.zeros((1, len(problem.nodes))))
    np.testing.assert_allclose(found[0], 300 + 4 * problem.nodes[:, 0])
    assert problem.mesh.squared_sizes(found) == pytest.approx(16 + 16 / 3)
