"""A model takes and gives functions on the whole mesh, in the order of the mesh's file."""

import shutil
from pathlib import Path

import meshio
import numpy as np
import pandas as pd
import pytest
import skfem
from scipy.sparse.linalg import spsolve
from skfem.models.elasticity import linear_elasticity
from skfem.models.poisson import laplace, mass

import iclops
from iclops.cli.main import main
from iclops.io.meshes import read_mesh
from iclops.systems.prior import fitting
from support import ROOT

MESH = skfem.MeshTet.init_tensor(*[np.linspace(0, 1, 4)] * 3)
# The file has the nodes in another order, after one that is in no cell.
ORDER = np.random.default_rng(0).permutation(MESH.nvertices)
POINTS = np.vstack([[9, 9, 9], MESH.p.T[ORDER]])
DISC = skfem.MeshTri2.init_circle(1)
UNIFORM = {"field": "piecewise", "cells": 1}
FIXED = {"xmin": "dirichlet", "rest": "neumann"}


def experiment(name, space, model="learned_prior", **tasks):
    fields = {"family": "elliptic", "diffusion": UNIFORM, "potential": UNIFORM}
    return {
        "name": name,
        "kind": "systems",
        "seeds": [0],
        "tasks": ({} if "form" in tasks else fields) | {"space": space, **tasks},
        "model": {"architecture": model},
        "train": {"tasks": 40, "prompt_length": 4},
    }


@pytest.fixture(scope="module")
def models(study):
    meshio.write_points_cells("cube.vtu", POINTS, [("tetra", 1 + np.argsort(ORDER)[MESH.t.T])])
    DISC.save("disc.vtu")
    shutil.copy(ROOT / "config/examples/elasticity.py", ".")
    cube, disc = ({"basis": "p1", "mesh": f"{name}.vtu"} for name in ("cube", "disc"))
    elastic = {"family": "weak_form", "form": "elasticity.py:elasticity", "unknown": "vector"}
    layer = experiment(
        "layer",
        {"basis": "p1", "dim": 2},
        "one_layer",
        boundaries={"rest": "neumann"},
        time_step=0.1,
    )
    quick = pytest.MonkeyPatch()
    quick.setattr(fitting, "_CALIBRATION_FLOPS", 0)  # no test here reads the error bounds
    found = study(
        experiment("cube", cube, boundaries=FIXED),
        experiment("modes", cube | {"basis": "eigen", "dim": 12}, boundaries=FIXED),
        experiment("heat", cube, boundaries=FIXED, time_step=0.05),
        experiment("corners", disc),
        experiment(
            "elastic",
            disc | {"basis": "p2"},
            **elastic,
            coefficients={"shear": UNIFORM, "lame": UNIFORM},
        ),
        layer | {"train": {"tasks": 500, "prompt_length": 10**6}},
    )
    quick.undo()
    return {name: str(path.resolve()) for name, path in found.items()}


def solved(sources, step=None):
    """By scikit-fem, for a = 1.3 and V = 1.7. Both are in the order of the file."""
    basis = skfem.Basis(MESH, MESH.elem())
    weights = mass.assemble(basis)
    matrix = 1.3 * laplace.assemble(basis) + 1.7 * weights
    matrix = weights + step * matrix if step else matrix
    fixed, found = basis.get_dofs(lambda x: x[0] == 0), np.zeros_like(sources)
    for row, source in zip(found, sources[:, 1:][:, np.argsort(ORDER)], strict=True):
        row[1:] = skfem.solve(*skfem.condense(matrix, weights @ source, D=fixed))[ORDER]
    return found


def solve(model, *files):
    flags = "--inputs", "--outputs", "--query", "--out"
    main(["solve", model, *(word for pair in zip(flags, files, strict=True) for word in pair)])


def test_a_solution_from_tables_or_mesh_files_is_scikit_fems(rng, models):
    sources = rng.standard_normal((5, len(POINTS)))
    truth = solved(sources)
    np.savetxt("f.csv", sources[:3], delimiter=";")
    cells = meshio.read("cube.vtu").cells
    given = {f"u{k}": each for k, each in enumerate(truth[:3])} | {"id": np.arange(len(POINTS))}
    meshio.write_points_cells("u.vtu", POINTS, cells, given)
    np.save("q.npy", sources[3:])
    Path("cube.vtu").rename("away.vtu")  # the model's file is enough
    solve(models["cube"], "f.csv", "u.vtu", "q.npy", "answer.vtu")
    Path("away.vtu").rename("cube.vtu")
    answer = meshio.read("answer.vtu")
    np.testing.assert_array_equal(answer.points, POINTS)
    np.testing.assert_array_equal(answer.cells[0].data, cells[0].data)
    np.testing.assert_allclose(list(answer.point_data.values()), truth[3:], atol=1e-8)
    one = iclops.load(models["cube"]).solve(sources[:3], truth[:3], sources[3])
    np.testing.assert_allclose(one, truth[3], atol=1e-8)


@pytest.mark.parametrize("pairs", [3, 30])
def test_solutions_on_the_whole_mesh_serve_a_basis_of_eigenfunctions(rng, models, pairs):
    """They do not satisfy the reduced equations exactly, and that is no contradiction."""
    sources = np.cos(
        rng.uniform(0, 3, (pairs + 1, 3)) @ POINTS.T + rng.uniform(0, 6, (pairs + 1, 1))
    )
    truth = solved(sources)
    answer = iclops.load(models["modes"]).solve(sources[1:], truth[1:], sources[0])
    assert np.linalg.norm(answer - truth[0]) < 0.05 * np.linalg.norm(truth[0])


def test_a_vector_on_curved_cells(rng, models):
    basis = skfem.Basis(DISC, skfem.ElementVector(skfem.ElementTriP2()), intorder=5)
    free = basis.complement_dofs(basis.get_dofs())
    weights = skfem.BilinearForm(lambda u, v, w: u[0] * v[0] + u[1] * v[1]).assemble(basis)
    sources, truth = rng.standard_normal((3, basis.N)), np.zeros((3, basis.N))
    matrix = linear_elasticity(1.2, 1.9).assemble(basis)[free][:, free]
    truth[:, free] = spsolve(matrix, (weights @ sources.T)[free]).T
    for name, values in {"f": sources[:2], "u": truth[:2], "q": sources[2:]}.items():
        np.save(name, values.reshape(len(values), -1, 2))
    solve(models["elastic"], "f.npy", "u.npy", "q.npy", "answer.vtu")
    expected = np.pad(truth[2].reshape(-1, 2), [(0, 0), (0, 1)])
    np.testing.assert_allclose(meshio.read("answer.vtu").point_data["u"], expected, atol=1e-8)


def test_coordinates_are_written_on_the_nodes_that_the_elements_lack_too(rng, models):
    model = iclops.load(models["corners"])
    np.save("x", np.eye(model.dim))
    solve(models["corners"], "x.npy", "x.npy", "x.npy", "hats.vtu")
    hats = np.array(list(meshio.read("hats.vtu").point_data.values()))
    np.testing.assert_allclose(
        hats[:, DISC.interior_nodes()[: model.dim]], np.eye(model.dim), atol=1e-9
    )
    np.testing.assert_allclose(
        hats[:, DISC.nvertices :], hats[:, DISC.facets].mean(axis=1), atol=1e-9
    )
    assert read_mesh(Path("hats.vtu")).blocks[0][0] == "triangle6"


def test_a_rollout_that_would_not_fit_in_memory_is_refused(models, monkeypatch):
    model = iclops.load(models["heat"])
    monkeypatch.setattr("iclops.operators.rollouts._MOST_VALUES", 3 * len(model.nodes))
    with pytest.raises(iclops.IclopsError, match="the limit is 3 steps"):
        model.rollout(np.zeros((2, len(model.nodes))), 4)


def test_a_rollout_follows_scikit_fems_time_steps(rng, models):
    frames = [solved(rng.standard_normal((1, len(POINTS))), 0.05)]
    for _ in range(7):
        frames.append(solved(frames[-1], 0.05))
    np.save("frames", np.vstack(frames))
    options = "--frames", "frames.npy", "--take", ":3", "--steps", "5", "--out", "future.vtu"
    main(["rollout", models["heat"], *options])
    future = list(meshio.read("future.vtu").point_data.values())
    np.testing.assert_allclose(future, np.vstack(frames[3:]), atol=1e-7)


def _write_xdmf(path, points, cells, frames, times):
    with meshio.xdmf.TimeSeriesWriter(path) as series:
        series.write_points_cells(points, cells)
        for time, frame in zip(times, frames, strict=True):
            series.write_data(time, {"u": frame, "p": 0 * frame})


def _write_pvd(path, points, cells, frames, times):
    entries = ""
    for number, (time, frame) in enumerate(zip(times, frames, strict=True)):
        meshio.write_points_cells(f"{number}.vtu", points, cells, {"u": frame})
        entries += f'<DataSet timestep="{time}" part="0" file="{number}.vtu"/>'
    Path(path).write_text(
        f'<VTKFile type="Collection"><Collection>{entries}</Collection></VTKFile>'
    )


def _write_vtu(path, points, cells, frames, times):
    named = {f"u_{time:g}": frame for time, frame in zip(times, frames, strict=True)}
    meshio.write_points_cells(path, points, cells, dict(sorted(named.items())) | {"p": frames[0]})


@pytest.mark.parametrize(
    ("name", "write"), [("u.xdmf", _write_xdmf), ("u.pvd", _write_pvd), ("u.vtu", _write_vtu)]
)
def test_a_series_is_put_in_the_order_of_its_times_and_of_the_models_nodes(
    rng, models, name, write
):
    frames = [solved(rng.standard_normal((1, len(POINTS))), 0.05)]
    for _ in range(4):
        frames.append(solved(frames[-1], 0.05))
    frames, order = np.vstack(frames), rng.permutation(len(POINTS))
    mesh = POINTS[order], [("tetra", np.argsort(order)[meshio.read("cube.vtu").cells[0].data])]
    words = ["rollout", models["heat"], "--frames", name, "--steps=1", "--out=v.npy", "--array=u*"]
    write(name, *mesh, frames[[2, 3, 0, 1]][:, order], [10, 11, 8, 9])
    main(words)
    np.testing.assert_allclose(np.load("v.npy"), frames[4:], atol=1e-7)
    write(name, *mesh, frames[:4, order], [8, 9, 10, 12])
    with pytest.raises(SystemExit, match="its steps range from 1 to 2"):
        main(words)


def test_with_nothing_fixed_the_rows_are_functions_unless_told(rng, models):
    model, basis = (
        iclops.load(models["layer"]),
        skfem.Basis(skfem.MeshLine(np.linspace(0, 1, 4)), skfem.ElementLineP1()),
    )
    weights, stiffness = (form.assemble(basis).toarray() for form in (mass, laplace))
    loads = rng.standard_normal((50_000, 4)) @ np.linalg.cholesky(weights).T
    truth = loads @ np.linalg.inv(weights + 0.1 * (1.5 * stiffness + 1.5 * weights))
    sources = loads @ np.linalg.inv(weights)
    answer = model.solve(sources, truth, sources[:5])
    np.testing.assert_allclose(answer, model.solve(loads, truth, loads[:5], loads=True))
    np.testing.assert_allclose(answer, truth[:5], atol=0.05 * np.abs(truth[:5]).max())
    with pytest.warns(UserWarning, match="estimated error"):
        assert model.rollout(truth[:3], 2).shape == (2, 4)


def test_bad_functions_are_named(rng, models):
    model, sources = iclops.load(models["cube"]), rng.standard_normal((3, len(POINTS)))
    with pytest.raises(iclops.IclopsError, match=r"not 0 at node \d+, at \(0, .*Dirichlet"):
        model.solve(sources, sources, sources)
    with pytest.raises(iclops.IclopsError, match=r"48 coordinates, or 65 values.*transpose"):
        model.solve(sources.T, sources.T, sources)
    named = pd.DataFrame(sources).add_prefix("node")
    with pytest.raises(iclops.IclopsError, match="columns in another order"):
        model.solve(named.iloc[:, ::-1], named, named)
    with pytest.raises(iclops.IclopsError, match="needs tasks with a time_step"):
        model.rollout(sources, 2)
    meshio.write_points_cells(
        "other.vtu", POINTS + 0.01, meshio.read("cube.vtu").cells, {"f": sources[0]}
    )
    with pytest.raises(SystemExit, match=r"other\.vtu: node \d+ is at .*same mesh"):
        solve(models["cube"], *["other.vtu"] * 3, "answer.csv")


def test_a_released_model_says_that_it_holds_no_mesh(tmp_path):
    (path, *_) = sorted((ROOT / "tests/fixtures/format-1/one-layer/models").glob("*.safetensors"))
    with pytest.raises(SystemExit, match=r"holds no mesh.*run its study again"):
        solve(str(path), "x.csv", "y.csv", "q.csv", str(tmp_path / "answer.vtu"))
