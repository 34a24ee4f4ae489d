"""What a run makes of a user's files, sizes and words."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from iclops.cli.main import _parse
from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store
from iclops.pipeline.jobs import runner
from iclops.pipeline.run.summary import load_notes
from support import ROOT, changed, run_here, tiny_systems, tiny_transport

OWN = """
import pathlib
import numpy as np
import iclops
import torch

class Stored(iclops.SystemFamily):
    file: pathlib.Path
    out: pathlib.Path = pathlib.Path(".")
    def matrix(self, rng):
        return float(self.file.read_text()) * np.eye(self.dim)

class Narrow(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(1))
    def forward(self, *arguments):
        return self.gain * arguments[-1][..., :1]

class Solver(iclops.SystemModel):
    def build(self, dim):
        return Narrow()

class Mover(iclops.TransportModel):
    def build(self, dim):
        return Narrow()
"""


@pytest.mark.parametrize(
    ("words", "config"),
    [
        ("--cores 1 study.yaml", "study.yaml"),
        ("-n quick", "quick"),
        ("--cores 1 quick results/quick/report.html", "quick"),
        ("--forcerun train study.yml -n", "study.yml"),
        ("--profile default", None),
        ("--configfile a.yaml b.yaml", None),
        ("--config extends=a.yaml", None),
    ],
)
def test_the_config_may_follow_options(words, config):
    arguments = _parse(["run", *words.split()])
    assert arguments.config == config
    assert arguments.snakemake == [word for word in words.split() if word != config]


def test_a_run_beside_random_py_says_what_it_read(project):
    (project.folder / "mine").mkdir()
    (project.folder / "mine/random.py").write_text("raise SystemExit('not the library')")
    shutil.copy(ROOT / "config/examples/inputs/upwind.mtx", project.folder / "mine")
    project.write(tiny_systems(tasks={"family": "file", "path": "upwind.mtx"}), study="mine/study")
    mine = type(project)(project.folder / "mine")
    command = [*project.command()[:2], "iclops", "run", "-n", "study.yaml"]
    text = mine.call(command, PYTHONPATH=str(project.folder / "workflow")).text
    assert text.count("Read upwind.mtx: 60 matrices of size 4") == 1


def test_a_loads_notes_follow_its_file_and_classes_stay_text(planned):
    classes = ["=1+1", "@home"] * 10
    pd.DataFrame({"id": range(20), "u": np.arange(20) / 3, "class": classes}).to_csv(
        "old.csv", index=False
    )
    experiment = tiny_transport(tasks={"family": "dataset", "path": "old.csv"}, train={"steps": 1})
    run_here(planned(experiment), *store.RULES[:-2])
    (summary,) = store.STORE.glob("summarise/*/summary.csv")
    assert set(pd.read_csv(summary).group) == {"'=1+1", "'@home", "all"}
    experiment["tasks"]["path"] = str(Path("old.csv").rename("new.csv"))
    plan = planned(experiment)
    warning, line = map(str, load_notes(plan, plan.steps))
    assert warning.startswith("warning: new.csv: column id looks like an id")
    assert line.startswith("Read new.csv: 20 rows of 1 column (u), 4 of them for testing")


def test_a_mesh_follows_the_files_that_it_includes(planned):
    part = "*NODE\n1,0,0\n2,{0},0\n3,{0},1\n4,0,1\n*ELEMENT, TYPE=CPS4\n1,1,2,3,4\n"
    Path("main.inp").write_text("*INCLUDE, INPUT=part.inp\n")
    Path("part.inp").write_text(part.format(1))
    space = {"basis": "p1", "mesh": "main.inp", "refine": 4}  # too large to be drawn anew
    first = planned(experiment := tiny_systems(tasks={"family": "elliptic", "space": space}))
    address = next(address for address, step in first.steps.items() if step.rule == "discretise")
    store.write_json(store.spec_path(address), first.spec(address))
    Path("part.inp").write_text(part.format(2))
    with pytest.raises(IclopsError, match=r"main\.inp changed after"):
        runner.run_job(first.steps[address].module, address)
    assert "discretise" in changed(first, planned(experiment))


def test_sizes_that_would_not_fit_are_refused(planned):
    for index in range(20):
        Path("photos", "ab"[index % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("L", (1024, 1024)).save(Path("photos", "ab"[index % 2], f"{index}.png"))
    np.savez_compressed("photos.npz", x=np.zeros((20, 1024, 1024), np.uint8), y=np.arange(20) % 2)
    for path in ("photos", "photos.npz"):
        tasks = {"family": "dataset", "path": path, "latent_dim": 2}
        with pytest.raises(IclopsError, match=r"tasks.autoencoder: .* GB.*smaller batch"):
            planned(tiny_transport(tasks=tasks, train={}))
    assert planned(tiny_transport(tasks=tasks | {"autoencoder": {"batch": 4}}, train={}))
    tasks = {"family": "elliptic", "space": {"basis": "p1", "mesh": "square", "refine": 2}}
    tasks["diffusion"] = {"field": "piecewise", "cells": 64}
    with pytest.raises(IclopsError, match="'train' would need about"):
        planned(tiny_systems(tasks=tasks, train={"tasks": 10**6}))


def test_a_setting_of_type_path_is_followed(planned):
    Path("own.py").write_text(OWN)
    Path("gain.txt").write_text("2")
    first = planned(
        experiment := tiny_systems(tasks={"family": "own.py:Stored", "file": "gain.txt"})
    )
    run_here(first, "generate", "train")
    assert not changed(first, planned(experiment))
    Path("gain.txt").write_text("3")
    assert "generate" in changed(first, planned(experiment))


@pytest.mark.parametrize(("tiny", "name"), [(tiny_systems, "Solver"), (tiny_transport, "Mover")])
def test_a_wrong_output_shape_stops_the_first_step(planned, tiny, name):
    Path("own.py").write_text(OWN)
    with pytest.raises(IclopsError, match=r"a tensor of shape .* returned \(\d+, \d+, 1\)"):
        run_here(planned(tiny(model={"architecture": f"own.py:{name}"})), "generate", "train")


def test_a_folder_that_cannot_be_written_is_named(project):
    project.write(tiny_systems())
    (project.folder / "results").touch()  # root may write in any folder, but not in a file
    text = project.run(check=False).text
    assert "results/store" in text
    assert "This run has to write there" in text
