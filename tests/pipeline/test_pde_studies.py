"""A PDE with tags, from its config to its report."""

import html
from pathlib import Path

import meshio
import pandas as pd
import pytest
import skfem

import iclops
from iclops.report.selection import select
from support import blank_figures, run_here, tiny_systems

ROBIN = {"condition": "robin", "coefficient": [1, 5]}


def on_cube(shifts):
    mesh = skfem.MeshTet.init_tensor(*[[0, 0.25, 0.5, 0.75, 1]] * 3)
    halves = 1 + (mesh.p[0, mesh.t].mean(axis=0) > 0.5)
    meshio.write_points_cells("a.vtu", mesh.p.T, [("tetra", mesh.t.T)], cell_data={"id": [halves]})
    tasks = {
        "family": "elliptic",
        "space": {"basis": "eigen", "dim": 4, "mesh": "a.vtu"},
        "diffusion": 1,
        "materials": {2: {"diffusion": {"field": "piecewise", "cells": 1}}},
        "boundaries": {"xmax": ROBIN, "rest": "dirichlet"},
    }
    test = {"tasks": 4, "prompt_length": [1000], "shifts": shifts}
    return tiny_systems("cube", tasks=tasks, covariates={"family": "smooth"}, test=test)


def test_sweeps_and_shifts_reach_into_tags_and_a_fast_flow_is_warned_of(planned):
    shifts = {
        "insulated": {"tasks": {"boundaries": {"xmax": {"condition": "neumann"}}}},
        "copper": {"tasks": {"materials": {2: {"diffusion": {"high": 9}}}}},
        "wind": {"tasks": {"velocity": {"mean": [24, 0, 0]}}},
    }
    plan = planned(on_cube(shifts))
    assert [step.rule for step in plan.steps.values()].count("reduce") == 1
    with blank_figures("*.pdf"):
        run_here(plan)
    (folder,) = Path("results").glob("*/cube")
    metrics = pd.read_parquet(folder / "metrics.parquet")
    assert select(metrics, "cell_peclet", shift="*").value.tolist() == pytest.approx([3, 3])
    assert iclops.load(folder, tasks_boundaries_xmax_coefficient=5).nodes.shape == (125, 3)
    page = html.unescape((folder.parent / "report.html").read_text())
    for text in (
        "Péclet number reaches 3 (wind)",
        "materials 2 diffusion high = 9 in place of 2",
        "condition = neumann in place of robin",
        "the slice",
        "Error of the basis alone",
    ):
        assert text in page


def test_a_shift_cannot_move_the_dirichlet_boundary(planned):
    moved = {"moved": {"tasks": {"boundaries": {"xmax": "dirichlet"}}}}
    with pytest.raises(iclops.IclopsError, match="must keep the Dirichlet boundaries"):
        planned(on_cube(moved))


def on_square(name, model="learned_prior", test=(), **tasks):
    tasks = {
        "family": "elliptic",
        "space": {"basis": "eigen", "dim": 5, "mesh": "square"},
        "diffusion": {"field": "lognormal", "amplitude": 6, "modes": 6},
        "potential": 0,
    } | tasks
    test = {"tasks": 4, "prompt_length": [1, 3]} | dict(test)
    more = {"model": {"architecture": model}, "train": {"tasks": 50}}
    return tiny_systems(name, tasks=tasks, covariates={"family": "smooth"}, test=test, **more)


def test_every_method_is_scored_on_the_whole_mesh(planned):
    points = {"shifts": {"points": {"covariates": {"family": "points"}}}}
    finer = {"shifts": points["shifts"] | {"finer": {"tasks": {"space": {"refine": 4}}}}}
    held = {"xmin": {"condition": "dirichlet", "value": 5}, "rest": "neumann"}
    study = planned(
        on_square("fields", test=finer | {"baselines": ["pod_galerkin"]}),
        on_square("sensors", test={"sensors": 12, "noise": 0.01, "candidates": 3}),
        on_square("held", "one_layer", points | {"prompt_length": [1, 8, 999]}, boundaries=held),
    )
    with blank_figures("*.pdf"), blank_figures("[!s]*.png"):  # other tests render all but solutions
        run_here(study)

    def errors(name, metric="relative_error", **where):
        metrics = pd.read_parquet(f"results/mine/{name}/metrics.parquet")
        rows = select(metrics, metric, method="*", **where)
        return rows.pivot_table("value", "method", "test_prompt_length")

    for shift in ("none", "points"):
        found = errors("fields", shift=shift)[3]
        assert found.transformer < 1e-9 < 0.05 < found.typical < 0.6
    assert errors("fields")[3].pod_galerkin < 0.6 < errors("fields", shift="points")[3].pod_galerkin
    assert 1e-3 < errors("fields", shift="finer")[3].transformer < errors("fields")[3].typical
    found = errors("sensors")[3]
    assert 1e-3 < found.transformer < found.typical / 3 > found["transformer+chosen_pairs"]
    exact = errors("held", "error_in_basis")[999].least_squares
    assert exact < 1e-9 < 1e-3 < errors("held")[999].least_squares < errors("held")[999].no_prompt
    assert errors("held")[1].dropna().index.tolist() == ["no_prompt"]
    page = html.unescape(Path("results/mine/report.html").read_text())
    for text in ("Bayesian calibration", "read at 12 random nodes", "u = 5 on ‘xmin’"):
        assert text in page


def test_no_method_that_reads_sensors_depends_on_the_zero_of_u(planned):
    def at(value):
        held = {"xmin": {"condition": "dirichlet", "value": value}, "rest": "neumann"}
        return on_square(f"at-{value}", test={"sensors": 12}, boundaries=held, potential=0)

    run_here(planned(at(20), at(293)), "reduce", "discretise", "train", "evaluate", "summarise")
    first, second = (
        select(pd.read_parquet(file), "relative_error", method="*")
        .groupby(["method", "test_prompt_length"])
        .value.mean()
        for file in Path("results/store/summarise").glob("*/metrics.parquet")
    )
    assert "least_squares" in first.index
    assert first.to_dict() == pytest.approx(second.to_dict(), 1e-3, 1e-8)


def test_more_pairs_than_unknowns_are_exact_under_any_shift(planned):
    shifts = {"wind": {"tasks": {"velocity": {"mean": [3, 0]}}}}
    space = {"basis": "p1", "mesh": "square", "refine": 2}
    study = planned(
        on_square("small", test={"prompt_length": [4, 99], "shifts": shifts}, space=space)
    )
    run_here(study, "train", "evaluate", "summarise")
    metrics = pd.read_parquet(*Path("results/store/summarise").glob("*/metrics.parquet"))
    few, many = (
        select(metrics, "relative_error", shift="wind").sort_values("test_prompt_length").value
    )
    assert many < 1e-10 < 1e-3 < few


@pytest.mark.parametrize(
    ("test", "tasks", "message"),
    [
        ({"noise": 0.1}, {}, "noise: needs `sensors`"),
        ({"sensors": 50}, {}, "only 49 nodes"),
        ({"sensors": 5, "prompt_length": 100}, {}, "at most 64"),
        ({"sensors": 5}, {"space": {}}, "sensors: needs a PDE on a mesh"),
        ({"shifts": {"p": {"covariates": {"family": "points"}}}}, {"space": {}}, "on a mesh"),
        ({}, {"boundaries": {"rest": {"condition": "dirichlet", "flux": 1}}}, "takes a value"),
    ],
)
def test_bad_measurements_and_boundary_values_are_named(planned, test, tasks, message):
    with pytest.raises(iclops.IclopsError, match=message):
        planned(on_square("bad", test=test, **tasks))
