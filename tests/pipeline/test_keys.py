"""A key changes with all that can change a result, and with nothing else."""

import ast
import contextlib
import json
import re
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skfem
from PIL import Image

from iclops.cli.status import describe
from iclops.config.study import load_study
from iclops.pipeline.cache import store
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import plan
from support import (
    ROOT,
    Project,
    blank_figures,
    changed,
    edited,
    plan_of,
    run_here,
    tiny_systems,
    tiny_transport,
)

INPUTS = ROOT / "config/examples/inputs"
TRAININGS = {"pretrain", "train"}


def on_table(name="table", **tasks):
    return tiny_transport(
        name, tasks={"family": "dataset", "path": "curves.csv"} | tasks, train={"steps": 2}
    )


def on_mesh(name, **space):
    return tiny_systems(name, tasks={"family": "elliptic", "space": space})


def write_images(folder):
    for index in range(12):
        Path(folder, "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 20 * index).save(Path(folder, "ab"[index % 2], f"{index}.png"))
    tasks = {"family": "dataset", "path": "images", "latent_dim": 2, "autoencoder": {"steps": 2}}
    return tiny_transport("images", tasks=tasks, train={"steps": 2})


@pytest.fixture(scope="module")
def from_files(tmp_path_factory):
    """A finished study that reads every kind of file, and has every kind of training."""
    project = Project.create(tmp_path_factory.mktemp("files"))
    shutil.copytree(INPUTS, project.folder, dirs_exist_ok=True)
    with contextlib.chdir(project.folder), blank_figures("*"):
        np.savetxt("source.txt", np.random.default_rng(0).random((20, 2)))
        project.write(
            on_table(source="source.txt"),
            write_images("images"),
            on_mesh("mesh", basis="eigen", dim=3, mesh="ring.msh")
            | {"covariates": {"family": "smooth"}},
            tiny_systems(
                "matrices",
                tasks={"family": "file", "path": "upwind.mtx"},
                covariates={"rho": 0.1},
                model={"layers": 2},
                train={"tasks": 20, "steps": 2},
            ),
        )
        run_here(plan(load_study([Path("study.yaml")])))
    return project


@pytest.fixture
def would_run(from_files, monkeypatch):
    """Gives the first rule that would run, for each experiment that has any."""
    monkeypatch.chdir(from_files.folder)

    def first_rules():
        planned = plan_of("study.yaml")
        waiting = CacheState(planned).pending
        found = {e.name: waiting.intersection(planned.steps_of(e)) for e in planned.experiments}
        rules = {name: [*map(store.rule_of, each)] for name, each in found.items() if each}
        return {name: min(each, key=store.RULES.index) for name, each in rules.items()}

    return first_rules


def reworded(source):
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and re.search(r"[a-z]+ [a-z]+ [a-z']", str(node.value)):
            node.value += " "
    return ast.unparse(tree).encode()


def modules(*patterns):
    package = ROOT / "workflow/iclops"
    return [path.relative_to(package) for pattern in patterns for path in package.glob(pattern)]


def test_rewording_the_readers_and_the_hints_computes_nothing(would_run):
    files = modules("io/*.py", "core/hints.py", "core/settings.py", "*/schema.py", "config/*.py")
    with edited(*files, edit=reworded):
        assert would_run() == {}


def test_rewording_anything_else_trains_nothing(would_run):
    with edited(*modules("**/*.py"), edit=reworded):
        assert set(would_run().values()) <= {"evaluate", "summarise", "draw"}


def test_comments_and_layout_compute_nothing(would_run):
    with edited(
        *modules("**/*.py"), edit=lambda code: f"# New.\n{ast.unparse(ast.parse(code))}".encode()
    ):
        assert would_run() == {}


ALL = "table", "images", "mesh", "matrices"


@pytest.mark.parametrize(
    ("module", "first_steps"),
    [
        ("io/mirrors.py", {}),
        ("io/matrices.py", {}),  # whose arrays are the same
        ("systems/families/scalar.py", {}),
        ("operators/training.py", {}),
        ("report/figures/canvas.py", dict.fromkeys(ALL, "draw")),
        ("systems/report/figures.py", {"mesh": "draw", "matrices": "draw"}),
        ("core/scoring.py", dict.fromkeys(ALL, "evaluate")),
        ("transport/baselines/maps.py", {"table": "evaluate", "images": "evaluate"}),
        ("systems/metrics/errors.py", {"mesh": "evaluate", "matrices": "evaluate"}),
        ("transport/mmd.py", {"table": "train", "images": "train"}),
        ("systems/one_layer/lbfgs.py", {"mesh": "train", "matrices": "evaluate"}),
        ("io/datasets.py", {"table": "load", "images": "load"}),
    ],
)
def test_an_edit_reaches_the_steps_that_import_it(would_run, module, first_steps):
    with edited(module):
        assert would_run() == first_steps


def test_status_names_the_edited_module(would_run):
    with edited("systems/one_layer/lbfgs.py"):
        lines = list(describe(plan_of("study.yaml")))
    assert (
        "    the code in iclops/systems/one_layer/lbfgs.py changed (used by train, evaluate)"
        in lines
    )


def test_a_matrix_file_saved_another_way_changes_no_key(planned):
    shutil.copy(INPUTS / "upwind.mtx", ".")
    experiment = tiny_systems(tasks={"family": "file", "path": "upwind.mtx"})
    first = planned(experiment)
    Path("upwind.mtx").write_bytes(Path("upwind.mtx").read_bytes().replace(b"\n", b"\r\n"))
    assert not changed(first, planned(experiment))


def test_a_data_sets_hidden_files_change_no_key(planned):
    first = planned(experiment := write_images("images"))
    Path("images/.DS_Store").write_text("a file manager's own")
    assert not changed(first, planned(experiment))


DATA, TRANSPORT = ["images", "table"], ["moved", "images", "table"]


@pytest.mark.parametrize(
    ("library", "first_steps"),
    [
        ("POT", dict.fromkeys(TRANSPORT, "evaluate")),
        ("scikit-learn", dict.fromkeys(TRANSPORT, "evaluate")),
        (
            "scikit-fem",
            {"small": "evaluate", "p1": "train", "mesh": "train", "large": "discretise"},
        ),
        (
            "meshio",
            {"small": "summarise", "p1": "summarise", "mesh": "train", "large": "discretise"},
        ),
        ("pillow", dict.fromkeys(DATA, "load")),
        ("pydantic", {}),
    ],
)
def test_a_librarys_version_reaches_the_steps_that_use_it(
    planned, monkeypatch, library, first_steps
):
    shutil.copytree(INPUTS, ".", dirs_exist_ok=True)
    skfem.MeshTri().refined(2).save("square.msh")
    experiments = [
        tiny_systems(),
        on_mesh("p1", basis="p1"),
        on_mesh("mesh", basis="p1", mesh="square.msh"),
        on_mesh("large", basis="p1", mesh="ring.msh"),  # whose tasks are stored
        tiny_transport(),
        on_table(),
        write_images("images"),
    ]
    before, version = planned(*experiments).addresses, metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "99" if name == library else version(name)
    )
    found = {}
    for each in planned(*experiments).experiments:
        rules = [step.rule for key, step in each.steps.items() if key not in before]
        found |= {each.name: min(rules, key=store.RULES.index)} if rules else {}
    assert found == first_steps


def test_the_versions_are_recorded(from_files):
    record = json.loads((from_files.folder / "results/study/mesh/experiment.json").read_text())
    for library in ("scikit-fem", "meshio", "scipy"):
        assert record["models"][0]["versions"][library] == metadata.version(library)
    assert record["versions"]["pandas"] == pd.__version__
