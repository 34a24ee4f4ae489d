"""A PDE with tags, from its config to its report."""

import html
from pathlib import Path

import meshio
import pandas as pd
import pytest
import skfem

import iclops
from iclops.report.selection import select
from support import run_here, tiny_systems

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
