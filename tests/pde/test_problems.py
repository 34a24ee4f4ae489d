"""Boundaries, materials, advection and time steps, against scikit-fem and exact solutions."""

import meshio
import numpy as np
import pytest
import skfem
from pydantic import ValidationError
from scipy.sparse.linalg import spsolve
from skfem.helpers import dot, grad

from iclops.pde import coefficient, solvers
from iclops.pde.field import RandomField
from iclops.pde.space import element_space
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.mesh_tests import MeshTasks, MeshTests
from iclops.systems.test_set import Solving
from scoring import scored

ROUGH = {"field": "lognormal", "amplitude": 6, "modes": 8}
FLOW = {"drift": 1, "eddies": 2, "modes": 4}
ROBIN = {"condition": "robin", "coefficient": ROUGH}
EVERYTHING = {
    "diffusion": ROUGH,
    "potential": {"field": "piecewise", "cells": 2},
    "velocity": FLOW,
    "boundaries": {"xmin": "dirichlet", "xmax": ROBIN, "rest": "neumann"},
}


def elliptic(space, **tasks):
    return Systems.resolve({"family": "elliptic", "space": space, **tasks})


def saved(path, mesh):
    mesh.save(path)
    return str(path)


@pytest.mark.parametrize(
    ("space", "element"),
    [
        ({"basis": "p2", "mesh": "lshape", "refine": 1}, skfem.ElementTriP2),
        ({"basis": "p1", "mesh": "cube", "refine": 1}, skfem.ElementTetP1),
        ({"basis": "p2", "mesh": "cube", "refine": 1}, skfem.ElementTetP2),
        ({"basis": "p1", "mesh": "bracket", "refine": 1}, skfem.ElementHex1),
        ({"basis": "p2", "mesh": "bracket", "refine": 0}, skfem.ElementHex2),
    ],
)
def test_assembly_equals_scikit_fems(rng, space, element):
    materials = {"wall": {"diffusion": 7}} if space["mesh"] == "bracket" else {}
    family = elliptic(space, **EVERYTHING, materials=materials, time_step=0.3, stabilise=False)
    draws, mesh = family.draw(rng, 2), family.domain.mesh
    low, extent = mesh.p.min(axis=1), np.ptp(mesh.p, axis=1)
    options = {"intorder": 2 if space["basis"] == "p1" else 5}
    basis = skfem.Basis(mesh, element(), **options)
    facets = mesh.facets_satisfying(lambda x: np.isclose(x[0], 1))
    wall = skfem.FacetBasis(mesh, element(), facets=facets, **options)
    free = basis.complement_dofs(basis.get_dofs(lambda x: np.isclose(x[0], low[0])))

    def value(key, x, axis=0, box=lambda points: points):
        points = box((np.reshape(x, (len(low), -1)).T - low) / extent)
        along = family.fields[key].components(extent)[axis]
        return along(draws[key], points)[1].reshape(x.shape[1:])

    @skfem.BilinearForm
    def inside(u, v, w):
        a = np.where(bool(materials) & (w.x[-1] > 0.2), 7, value("diffusion", w.x))
        b = np.array([value("velocity", w.x, axis) for axis in range(len(low))])
        rate = a * dot(grad(u), grad(v)) + dot(b, grad(u)) * v + value("potential", w.x) * u * v
        return u * v + 0.3 * rate

    @skfem.BilinearForm
    def outside(u, v, w):
        return 0.3 * value(list(draws)[-1], w.x, box=lambda p: 0.25 + p / 2) * u * v

    theirs = (inside.assemble(basis) + outside.assemble(wall)).toarray()[np.ix_(free, free)]
    np.testing.assert_allclose(family.assemble(draws)[1], theirs, atol=1e-11)
    assert np.abs(theirs - theirs.T).max() > 1e-3 * np.abs(theirs).max()


def manufactured_errors(mesh, refine, degree):
    """u = sin 2x · Π cos πy is 0 at x = 0, meets a Robin condition at x = 1, and else Neumann's."""
    space = {"basis": "eigen", "dim": 1, "degree": degree, "mesh": mesh, "refine": refine}
    robin = {"condition": "robin", "coefficient": -0.5 * 2 / np.tan(2)}
    flow = [1.0, -2.0, 0.5][: 2 if mesh == "square" else 3]
    family = elliptic(
        space,
        diffusion=0.5,
        potential=3,
        velocity={"mean": flow},
        boundaries={"xmin": "dirichlet", "xmax": robin, "rest": "neumann"},
    )
    space = element_space(family.elements)
    x, weights = space.mass.points.T, space.mass.weights
    factors = np.array([np.sin(2 * x[0]), *np.cos(np.pi * x[1:])])
    derivatives = [2 * np.cos(2 * x[0]), *(-np.pi * np.sin(np.pi * x[1:]))]
    u = factors.prod(axis=0)
    slopes = [d * np.delete(factors, k, axis=0).prod(axis=0) for k, d in enumerate(derivatives)]
    source = (0.5 * (4 + (len(x) - 1) * np.pi**2) + 3) * u + np.dot(flow, slopes)
    (matrix,) = family.full_matrices(space, family.draw(np.random.default_rng(0), 1))
    found = spsolve(matrix.tocsc(), space.mass.operators[0].T @ (weights * source))
    l2 = weights @ (space.mass.operators[0] @ found - u) ** 2
    pairs = zip(space.stiffness.operators, slopes, strict=True)
    return np.sqrt([l2, sum(weights @ (d @ found - slope) ** 2 for d, slope in pairs)])


@pytest.mark.parametrize(
    ("mesh", "degree", "refine"),
    [
        ("square", 1, 4),
        ("square", 2, 3),
        ("cube", 1, 3),
        ("cube", 2, 2),
        ("hex", 1, 3),
        ("hex", 2, 2),
    ],
)
def test_convergence_rates_with_all_three_conditions_and_a_flow(tmp_path, mesh, degree, refine):
    mesh = saved(tmp_path / "hex.vtu", skfem.MeshHex()) if mesh == "hex" else mesh
    coarse, fine = (manufactured_errors(mesh, each, degree) for each in (refine, refine + 1))
    np.testing.assert_allclose(np.log2(coarse / fine), [degree + 1, degree], atol=0.15)


@pytest.mark.parametrize(
    ("kind", "refine", "rate"),
    [(skfem.MeshTri2.init_circle, 2, 3), (skfem.MeshTet2.init_ball, 1, 3)],
)
def test_curved_cells_keep_the_rate_of_degree_2(tmp_path, kind, refine, rate):
    """−Δu = 2d in the unit ball has u = 1 − r². Straight cells would converge at a rate of 2."""
    errors = []
    for times in (refine, refine + 1):
        mesh = saved(tmp_path / f"{times}.vtu", kind(times))
        family = elliptic({"basis": "p2", "mesh": mesh})
        space = family.built
        mass, x = space.mass, space.mass.points
        load = mass.operators[0].T @ mass.weights * 2 * x.shape[1]
        found = mass.operators[0] @ spsolve(space.stiffness.matrix().tocsc(), load)
        errors.append(np.sqrt(mass.weights @ (found - 1 + np.sum(x**2, axis=1)) ** 2))
    assert np.log2(errors[0] / errors[1]) > rate - 0.2


@pytest.mark.parametrize("space", [{"dim": 8}, {"basis": "p2", "dim": 63}])
def test_time_steps_converge_to_the_heat_equation_at_the_first_order(rng, space):
    errors = []
    for steps in (20, 40):
        family = elliptic(space, diffusion=0.1, potential=1, time_step=1 / steps)
        step = np.linalg.solve(family.sample(rng, 1)[0], family.mass())
        start = np.linalg.solve(family.mass(), family.built.load(lambda x: np.sin(np.pi * x), 1))
        end = np.linalg.matrix_power(step, steps) @ start
        errors.append(np.abs(end - np.exp(-0.1 * np.pi**2 - 1) * start).max())
    assert errors[0] / errors[1] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("extent", [[3.0, 1.0], [1.0, 2.0, 0.5]])
def test_a_flow_has_no_divergence_and_its_stated_speed(rng, extent):
    axes, extent = len(extent), np.array(extent)
    flow = RandomField.resolve({"mean": [1, -2, 3][:axes], "drift": 0.5, "eddies": 2})
    draws, points = flow.draw(rng, 2000, axes), rng.uniform(size=(1000, axes))
    parts, steps = flow.components(extent), 1e-6 * np.diag(1 / extent)
    slopes = [
        (b(draws[:3], points + h) - b(draws[:3], points - h)) / 2e-6
        for b, h in zip(parts, steps, strict=True)
    ]
    assert np.abs(sum(slopes)).max() < 1e-6 * np.abs(slopes).max()
    values = np.array([part(draws, points) for part in parts])
    np.testing.assert_allclose(values.mean(axis=(1, 2)), flow.mean, atol=0.05)
    assert values.var(axis=(1, 2)).sum() == pytest.approx(axes * 0.25 + 4, rel=0.05)


def test_a_field_in_three_dimensions_has_its_stated_variance():
    field = RandomField.resolve({"field": "lognormal", "alpha": 0, "beta": 3, "modes": 4000})
    odd = np.arange(1, 200, 2) ** 2
    variance = 8 * np.sum((np.pi**2 * (odd[:, None, None] + odd[:, None] + odd)) ** -3.0)
    logarithms = np.log(field.values(np.eye(4000), np.full((1, 3), 0.5)))
    assert np.sum(logarithms**2) == pytest.approx(variance, rel=1e-3)


def test_with_a_margin_a_field_is_the_middle_of_a_larger_one(rng):
    plain, wide = (RandomField.resolve(ROUGH | {"margin": margin}) for margin in (0, 0.5))
    draws, corner = plain.draw(rng, 3, 2), np.array([[0.0, 1.0]])
    np.testing.assert_allclose(wide.values(draws, corner), plain.values(draws, 0.25 + corner / 2))


def test_a_robin_coefficient_is_random_on_the_sides_of_the_box(rng):
    boundaries = {"rest": ROBIN}
    family = elliptic({"basis": "p1", "dim": 3}, diffusion=1, potential=0, boundaries=boundaries)
    assert family.sample(rng, 20)[:, 0, 0].std() > 0.1


@pytest.mark.parametrize(("speed", "swings"), [(1.9, False), (2.1, True)])
def test_the_solution_swings_just_where_the_cell_peclet_number_exceeds_1(rng, speed, swings):
    flow = {"mean": [speed]}
    family = elliptic(
        {"basis": "p1", "dim": 9}, diffusion=0.1, potential=0, velocity=flow, stabilise=False
    )
    draws = family.draw(rng, 1)
    assert family.cell_peclet(draws) == pytest.approx([speed / 2])
    assert (np.linalg.inv(family.assemble(draws)) < -1e-12).any() == swings


BRACKET = {"basis": "eigen", "mesh": "bracket", "refine": 1, "dim": 6}


def test_a_reduced_matrix_is_the_projection_of_the_whole_one(rng, monkeypatch):
    tasks = EVERYTHING | {"materials": {"wall": {"diffusion": ROUGH | {"scale": 9}}}}
    family, whole = (
        elliptic(BRACKET, **tasks),
        elliptic({**BRACKET, "basis": "p1", "dim": None}, **tasks),
    )
    draws, modes = family.draw(rng, 3), family.built.modes
    expected = modes.T @ whole.assemble(draws) @ modes
    np.testing.assert_allclose(family.assemble(draws), expected, atol=1e-9)

    fine = elliptic({"basis": "eigen", "mesh": "square", "refine": 7, "dim": 6}, **EVERYTHING)
    draws = fine.draw(rng, 3)
    exact = fine.assemble(draws)
    monkeypatch.setattr(coefficient, "MOST_EXACT_POINTS", 0)
    error = np.abs(fine.solved_in(fine.built).assemble(draws) - exact).max() / np.abs(exact).max()
    assert 1e-9 < error < 1e-3


@pytest.mark.parametrize("fixed", ["dirichlet", "neumann"])
def test_multigrid_agrees_with_the_direct_solvers(rng, monkeypatch, fixed):
    tasks = EVERYTHING | {"boundaries": {"xmin": fixed, "rest": "neumann"}}
    direct = elliptic(BRACKET | {"refine": 2}, **tasks)
    space, modes = element_space(direct.elements), direct.built.modes
    (matrix,) = direct.full_matrices(space, direct.draw(rng, 1))
    monkeypatch.setattr(solvers, "MOST_FACTORISED", 0)
    iterated = elliptic(BRACKET | {"refine": 2}, **tasks).built.modes
    np.testing.assert_allclose(iterated, modes, atol=1e-4 * np.abs(modes).max())
    expected = spsolve(matrix.tocsc(), modes)
    found = solvers.Inverse(matrix, space.elements)(modes)
    np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())


def test_what_the_basis_loses_is_the_tail_of_the_spectrum(rng):
    """With a = V = 1, white noise puts 1/(1 + λ) of the squared H¹ norm into each eigenfunction."""
    space = {"basis": "eigen", "mesh": "square", "refine": 4}
    family, whole = (elliptic(space | {"dim": d}, diffusion=1, potential=1) for d in (60, 225))
    draws, law = family.draw(rng, 16), Covariates.resolve({"family": "white"})
    tasks = MeshTasks(family, family, law, draws)
    operators = np.linalg.inv(family.assemble(draws))
    test = MeshTests(operators, Whitening.of(family, law), (4,), 0, mesh_tasks=tasks)
    basis = test.facts()[0].estimate.value
    shares = 1 / np.diag(whole.gram())
    assert basis == pytest.approx(np.sqrt(shares[60:].sum() / shares.sum()), rel=0.1)
    # The static correction makes up for all of it here, and an answer of 0 lacks all the rest.
    solvers = {"exact": lambda _, x: x @ operators[0], "zero": lambda _, x: 0 * x}
    scores = scored("systems", {k: Solving(each) for k, each in solvers.items()}, test, (4,))
    errors = {(s.method, s.metric): s.estimate.value for s in scores}
    assert errors["exact", "relative_error"] < 1e-10
    assert errors["zero", "relative_error"] == pytest.approx(np.sqrt(1 - basis**2), rel=0.03)
    assert errors["zero", "error_in_basis"] == pytest.approx(1)


@pytest.mark.parametrize(
    "covariates", [{"family": "white"}, {"beta": 1}, {"rho": 0.5}, {"radius": 0}, {"radius": 0.3}]
)
def test_sources_on_the_whole_mesh_have_the_covariates_law(rng, covariates):
    family, law = (
        elliptic(BRACKET | {"refine": 0, "dim": 3}, **EVERYTHING),
        Covariates.resolve(covariates),
    )
    loads = family.built.modes.T @ law.mesh_sampler(family)(rng, 3000).T
    white = Whitening.of(family, law).whitener @ loads
    np.testing.assert_allclose(np.cov(white), np.eye(3), atol=0.1)


CUBE = {"basis": "p1", "mesh": "cube", "refine": 1}


@pytest.mark.parametrize(
    ("space", "tasks", "message"),
    [
        (BRACKET, {"boundaries": {"hol": "dirichlet"}}, r"no boundary 'hol'.*: hole, xmin"),
        (BRACKET, {"materials": {3: {"diffusion": 1}}}, r"no material '3'.*: plate, wall"),
        (BRACKET, {"materials": {"wall": {"difusion": 1}}}, "did you mean 'diffusion'"),
        (BRACKET, {"materials": {"wall": {"diffusion": 0}}}, "must be positive"),
        (BRACKET, {"materials": {"wall": {"potential": 1}, "WALL": {"potential": 2}}}, "overlaps"),
        (CUBE, {"boundaries": {"xmin": "dirichlet"}}, r"no condition, as at \(.*rest: neumann"),
        (CUBE, {"boundaries": {"xmin": "dirichlet", "XMIN": "neumann"}}, "overlaps 'xmin'"),
        (CUBE, {"boundaries": {"xmin": "neumann"}}, "no condition"),
        (CUBE, {"materials": {"steel": {}}}, "no material 'steel'"),
        (CUBE, {"boundaries": {"rest": "robin"}}, "robin needs one"),
        (CUBE, {"boundaries": {"rest": "neumann"}, "potential": 0}, "Neumann conditions alone"),
        (CUBE, {"velocity": {"mean": [1, 0]}}, "has 3 axes"),
        (
            CUBE,
            {"boundaries": {"rest": {"condition": "dirichlet", "value": [1, 2]}}},
            "1 component",
        ),
        (CUBE, {"velocity": 1}, "must be a flow"),
        (CUBE | {"refine": 8}, {}, "tetrahedra; the limit"),
        ({"dim": 4}, {"boundaries": {"rest": "neumann"}}, "sine has no tags"),
    ],
)
def test_a_bad_problem_is_named(space, tasks, message):
    with pytest.raises(ValidationError, match=message):
        elliptic(space, **tasks)


def test_a_part_without_a_fixed_boundary_is_named_with_its_place(tmp_path, notes):
    first = skfem.MeshTet().refined()
    points = np.vstack([first.p.T, first.p.T + np.array([5, 0, 0])])
    cells = [("tetra", np.vstack([first.t.T, first.t.T + first.nvertices]))]
    meshio.write_points_cells(tmp_path / "two.vtu", points, cells)
    space = {"basis": "p1", "mesh": str(tmp_path / "two.vtu")}
    boundaries = {"xmin": "dirichlet", "rest": "neumann"}
    with pytest.raises(ValidationError, match=r"part of the mesh at \(5\..*no fixed boundary"):
        elliptic(space, boundaries=boundaries, potential=0)
    assert elliptic(space, boundaries=boundaries).size == 2 * first.nvertices - 9
    assert "the part at (5." in notes[-1]
