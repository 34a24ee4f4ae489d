"""A learned prior on a mesh as a user meets it, on data that scikit-fem makes."""

import shutil
import warnings
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest
import skfem
from skfem.models.elasticity import linear_elasticity
from skfem.models.poisson import laplace, mass

import iclops
from iclops.cli.main import main
from support import ROOT

MESH = skfem.MeshTri().refined(4)
BASIS = skfem.Basis(MESH, MESH.elem())
X, Y = MESH.p
MASS, STIFFNESS = mass.assemble(BASIS), laplace.assemble(BASIS)
UNIFORM = {"field": "piecewise", "cells": 1}
GIVEN = {
    "xmin": {"condition": "dirichlet", "value": 300},
    "xmax": {"condition": "neumann", "flux": 2},
    "rest": "neumann",
}
FIXED = {"xmin": "dirichlet", "rest": "neumann"}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def models(study):
    def experiment(name, model="learned_prior", mesh="square.vtu", **tasks):
        tasks = {"family": "elliptic", "diffusion": UNIFORM, "potential": 0} | tasks
        tasks = {key: value for key, value in tasks.items() if value is not None}
        return {
            "name": name,
            "kind": "systems",
            "tasks": {"space": {"basis": "eigen", "dim": 6, "mesh": mesh}} | tasks,
            "model": {"architecture": model},
            "train": {"tasks": 200} | ({"prompt_length": 10**6} if model == "one_layer" else {}),
        }

    MESH.save("square.vtu")
    skfem.MeshQuad().refined(2).save("quads.vtu")
    shutil.copy(ROOT / "config/examples/elasticity.py", ".")
    elastic = {"family": "weak_form", "form": "elasticity.py:elasticity", "unknown": "vector"}
    elastic |= {"diffusion": None, "potential": None}
    pulled = FIXED | {"xmax": {"condition": "neumann", "flux": [0.5, 0]}}
    found = study(
        experiment("heated", boundaries=GIVEN),
        experiment("plain", boundaries=FIXED),
        experiment("quads", mesh="quads.vtu", boundaries=FIXED),
        experiment("layer", "one_layer", boundaries=GIVEN),
        experiment(
            "elastic",
            **elastic,
            coefficients={"shear": UNIFORM, "lame": UNIFORM},
            boundaries=pulled,
        ),
    )
    return {name: str(path.resolve()) for name, path in found.items()}


def solved(loads, value=0.0, flux=0.0, diffusion=1.3):
    side = skfem.FacetBasis(MESH, MESH.elem(), facets=MESH.facets_satisfying(lambda x: x[0] == 1))
    entering = skfem.LinearForm(lambda v, w: flux * v).assemble(side)
    given = {"x": np.full(BASIS.N, float(value)), "D": np.flatnonzero(X == 0)}
    return np.array(
        [skfem.solve(*skfem.condense(diffusion * STIFFNESS, x + entering, **given)) for x in loads]
    )


def relative(answers, truth):
    squares = [np.sum(u @ (STIFFNESS + MASS) * u, axis=-1) for u in (answers - truth, truth)]
    return np.sqrt(squares[0] / squares[1])


def sources(rng, count):
    return 10 * np.cos(rng.uniform(0, 4, (count, 2)) @ MESH.p + rng.uniform(0, 6, (count, 1)))


def test_sensors_from_the_shell_give_the_solution_its_coefficient_and_its_flux(rng, models, capsys):
    places, f = rng.uniform(size=(12, 2)), sources(rng, 4)
    readings = solved(f @ MASS, 300, 2) @ BASIS.probes(places.T).T
    readings += 1e-3 * rng.standard_normal(readings.shape)
    names = [f"T{k}" for k in range(12)]
    pd.DataFrame({"name": names, "Y (m)": places[:, 1], "X (m)": places[:, 0]}).to_csv("p.csv")
    pd.DataFrame(readings, columns=names).iloc[:, ::-1].to_csv("u.csv", index=False)
    np.save("f", f)
    np.save("q", 0 * f[:1])
    words = "--inputs f.npy --outputs u.csv --query q.npy --sensors p.csv --candidates f.npy"
    main(["solve", models["heated"], *words.split(), "--out", "answer.vtu", "--next-sensor"])
    printed, answer = capsys.readouterr().out, meshio.read("answer.vtu")
    assert "Estimated noise: a standard deviation of 0.001" in printed
    assert "Next sensor: node" in printed
    assert "Solve next: candidate" in printed
    np.testing.assert_allclose(answer.point_data["u"], 300 + 2 / 1.3 * X, atol=2e-3)
    (value,), (std,), (flux,) = map(answer.cell_data.get, ("diffusion", "diffusion_std", "flux"))
    assert (np.abs(value - 1.3) < 4 * std).all()
    assert std.max() < 0.03  # a tenth of the prior's
    np.testing.assert_allclose(flux, [[-2, 0, 0]] * MESH.nelements, atol=0.01)


def test_nodal_loads_are_solved_far_beyond_the_basis(rng, models):
    loads, model = np.eye(BASIS.N)[[100, 150, 200]], iclops.load(models["plain"])
    answer = model.solve(loads[:2], solved(loads[:2]), loads[2], loads=True)
    assert relative(answer, solved(loads[2:])[0]) < 1e-9


def test_noise_may_reach_the_dirichlet_nodes_but_an_offset_is_named(rng, models):
    f, model = sources(rng, 5), iclops.load(models["plain"])
    truth = solved(f @ MASS)
    noisy = truth[:4] + 0.01 * rng.standard_normal((4, BASIS.N))
    prompted = model.condition(f[:4], noisy)
    assert prompted.noise == pytest.approx(0.01, rel=0.2)
    assert relative(prompted.solve(f[4]), truth[4]) < 0.005
    with pytest.raises(iclops.IclopsError, match=r"not 0 at node \d+.*`value`"):
        model.condition(f[:4], truth[:4] + 0.05)
    with pytest.raises(iclops.IclopsError, match="not 300 at node"):
        iclops.load(models["heated"]).condition(f[:4], truth[:4])


def test_readings_in_other_degrees_or_without_their_sensors_are_named(rng, models):
    places, f = rng.uniform(size=(12, 2)), sources(rng, 4)
    readings = solved(f @ MASS, 300, 2) @ BASIS.probes(places.T).T
    model = iclops.load(models["heated"])
    with pytest.raises(iclops.IclopsError, match=r"lie about 273 below .* units"):
        model.condition(f, readings - 273.15, sensors=places)
    with pytest.raises(iclops.IclopsError, match=r"12 values a row.*289 nodes.*--sensors"):
        model.condition(f, readings)
    # Readings of one place under one load are all off by one amount, whatever their units.
    with pytest.raises(iclops.IclopsError, match="no coefficients"):
        model.condition(f[[0] * 10], np.zeros((10, 1)), sensors=places[:1])


def test_elasticity_from_sensors_gives_both_parameters_and_the_stress(rng, models):
    basis = skfem.Basis(MESH, skfem.ElementVector(MESH.elem()))
    side = basis.boundary(MESH.facets_satisfying(lambda x: x[0] == 1))
    pull = skfem.LinearForm(lambda v, w: 0.5 * v[0]).assemble(side)
    matrix, fixed = linear_elasticity(1.2, 1.9).assemble(basis), basis.get_dofs(lambda x: x[0] == 0)
    loads = np.eye(basis.N)[[300, 401, 502]]
    truth = np.array([skfem.solve(*skfem.condense(matrix, x + pull, D=fixed)) for x in loads])
    loads, truth, at = loads.reshape(3, -1, 2), truth.reshape(3, -1, 2), np.arange(30, 280, 25)
    model = iclops.load(models["elastic"])
    prompted = model.condition(loads[:2], truth[:2, at], loads=True, sensors=model.nodes[at])
    np.testing.assert_allclose(prompted.solve(loads[2]), truth[2], atol=1e-8)
    found = prompted.coefficients()
    np.testing.assert_allclose([found["lame"].value / 1.2, found["shear"].value / 1.9], 1)
    slopes = basis.interpolate(truth[2].ravel()).grad[..., 0].transpose(2, 0, 1)
    stress = 1.9 * (slopes + slopes.mT) + 1.2 * np.einsum("cii,jk->cjk", slopes, np.eye(2))
    np.testing.assert_allclose(prompted.flux(loads[2])[0], stress, atol=1e-6)


def test_the_coefficients_of_split_cells_are_written_on_the_triangles(models):
    model = iclops.load(models["quads"])
    np.save("f", np.ones((1, 25)))
    np.save("u", model.nodes[None, :, 0] * (2 - model.nodes[None, :, 0]) / 3)
    words = "--inputs f.npy --outputs u.npy --query f.npy --noise 0.01 --out answer.vtu"
    main(["solve", models["quads"], *words.split()])
    answer = meshio.read("answer.vtu")
    assert [(each.type, len(each)) for each in answer.cells] == [("triangle", 32)]
    np.testing.assert_allclose(answer.cell_data["diffusion"][0], 1.5, rtol=0.03)


@pytest.mark.filterwarnings("ignore:.*miss the detail")
def test_a_layer_takes_boundary_values_and_gets_the_static_correction(rng, models, capsys):
    loads = rng.standard_normal((20_000, BASIS.N)) @ np.linalg.cholesky(MASS.toarray()).T
    offset, points = solved(0 * loads[:1], 300, 2), np.eye(BASIS.N)[[100, 200]]
    np.save("x", loads)
    np.save("y", loads @ solved(np.eye(BASIS.N)) + offset)
    np.save("q", points / 10)
    words = "--inputs x.npy --outputs y.npy --query q.npy --loads --out answer.npy"
    main(["solve", models["layer"], *words.split()])
    error = relative(np.load("answer.npy") - 300, solved(points / 10) + offset - 300).mean()
    estimate = float(capsys.readouterr().out.split("error: ")[1].split("%")[0]) / 100
    assert error < 0.02
    assert 0.7 * error < estimate < 2 * error


def test_a_released_model_includes_what_its_basis_loses(rng, tmp_path, capsys):
    path = ROOT / "tests/fixtures/format-2/on-modes/models/seed=0.safetensors"
    nodes = iclops.load(path).nodes
    basis = skfem.Basis(skfem.MeshTri().refined(1), skfem.ElementTriP2())
    np.testing.assert_allclose(nodes[:, :2], basis.doflocs.T)
    weights, gram = mass.assemble(basis), laplace.assemble(basis) + mass.assemble(basis)
    matrix, fixed = 1.1 * weights + 0.01 * laplace.assemble(basis), np.flatnonzero(nodes[:, 0] == 0)
    f = rng.standard_normal((2010, len(nodes))) @ np.linalg.inv(
        np.linalg.cholesky(weights.toarray())
    )
    u = np.array([skfem.solve(*skfem.condense(matrix, weights @ each, D=fixed)) for each in f])
    for name, rows in {"f": f[10:], "u": u[10:], "q": f[:10]}.items():
        np.save(tmp_path / name, rows)
    words = f"--inputs {tmp_path}/f.npy --outputs {tmp_path}/u.npy --query {tmp_path}/q.npy"
    with pytest.raises(UserWarning, match="3 eigenfunctions miss the detail"):
        iclops.load(path).solve(f[10:], u[10:], f[:10])
    with warnings.catch_warnings(action="ignore"):
        main(["solve", str(path), *words.split(), "--out", str(tmp_path / "answer.npy")])
    errors, printed = np.load(tmp_path / "answer.npy") - u[:10], capsys.readouterr()
    error = np.sqrt(np.sum(errors @ gram * errors) / np.sum(u[:10] @ gram * u[:10]))
    assert error > 0.5
    assert float(printed.out.split("error: ")[1].split("%")[0]) / 100 == pytest.approx(error, 0.15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sensors": [[0.5, 0.5], [1.2, 0.5]]}, r"sensors, row 2: .*\(1.2, 0.5\) is outside"),
        ({"sensors": [[0.5, 0.5, 0], [0.2, 0.5, 1]]}, "row 2: .*outside the mesh, which has z = 0"),
        ({"sensors": pd.DataFrame({"x": [0.5], "z": [0.5]})}, "with the columns x, y"),
        ({"sensors": [[0.5, 0.5]] * 3}, "outputs: expected one sample of 3 numbers"),
        ({"noise": -1}, "noise must be one standard deviation"),
        ({"outputs": [[1e9, 2e9]]}, r"outputs, for the loads of inputs: .*check their units"),
        ({"outputs": [[-0.3, -0.4]]}, "no coefficients of this model's PDE take inputs to outputs"),
        ({"inputs": np.zeros((1, BASIS.N))}, "the prompt is empty"),
    ],
)
def test_bad_measurements_are_named(models, changes, message):
    given = {"inputs": np.ones((1, BASIS.N)), "outputs": [[0.3, 0.4]]}
    with pytest.raises(iclops.IclopsError, match=message):
        iclops.load(models["plain"]).condition(**given | {"sensors": [[0.5, 0], [1, 1]]} | changes)


def test_other_units_and_a_faulty_sensor_are_warned_of(rng, models):
    f, model, at = sources(rng, 4), iclops.load(models["plain"]), np.arange(30, 280, 10)
    readings = solved(f @ MASS)[:, at]
    with pytest.warns(UserWarning, match=r"are 0\.00\d+ times the typical ones"):
        model.condition(f, 1000 * readings, sensors=model.nodes[at])
    readings[:, 6] *= 0.3
    with pytest.warns(UserWarning, match="at sensor 7"):
        model.condition(f, readings, sensors=model.nodes[at], noise=1e-3)


def test_solutions_in_the_wrong_rows_are_refused(rng, models):
    f = sources(rng, 5)
    with pytest.raises(iclops.IclopsError, match="Check the order of the rows"):
        iclops.load(models["plain"]).condition(f, solved(f @ MASS)[[1, 2, 3, 4, 0]])


def test_a_layer_says_that_it_takes_no_sensors_and_no_input_is_overwritten(models):
    with pytest.raises(iclops.IclopsError, match="takes neither sensors nor noise"):
        iclops.load(models["layer"]).solve([[1]], [[1]], [[1]], sensors=[[0, 0]])
    Path("p.csv").write_text("x,y\n0.5,0.5\n")
    words = "--inputs f.npy --outputs u.npy --query f.npy --sensors p.csv --out p.csv"
    with pytest.raises(SystemExit, match=r"would overwrite the input p\.csv"):
        main(["solve", models["plain"], *words.split()])
