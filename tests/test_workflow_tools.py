"""Snakemake's own tools work on the workflow, and its conda environment is the pinned one."""

import re
import tomllib
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import yaml
from snakemake.settings.types import DeploymentMethod, DeploymentSettings

from iclops.config.study import load_study
from iclops.pipeline.cache import store
from iclops.pipeline.plan.study import plan
from iclops.pipeline.run.options import pinned_versions
from support import ROOT, tiny_stored, tiny_systems, tiny_transport


def names(requirements):
    return {re.split("[<>=]", line)[0].lower() for line in requirements}


def test_conda_pins_the_library_as_the_requirements_do():
    environment = yaml.safe_load((ROOT / "envs/conda.yaml").read_text())
    pins = environment["dependencies"][-1]["pip"]
    assert set(pins) <= set((ROOT / "envs/requirements.txt").read_text().splitlines())
    needed = names(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    not_in_jobs = {"snakemake", "snakemake-executor-plugin-slurm", "pygments"}
    extras = {"harmonypy", "neuraloperator", "pydmd", "tensorboard", "zarr"}
    assert names(pins) == needed - not_in_jobs | extras


def test_a_conda_run_is_planned_with_the_environments_versions(monkeypatch):
    conda = DeploymentSettings(deployment_method={DeploymentMethod.CONDA})
    pins = pinned_versions(SimpleNamespace(deployment_settings=conda))
    study = load_study([ROOT / "config/quick.yaml"])
    with monkeypatch.context() as patch:
        patch.setattr(metadata, "version", lambda name: "another")
        in_conda = list(plan(study, pins).steps.values())
    used = {pair for step in in_conda for pair in step.code.versions.items()}
    assert ("POT", pins["POT"]) in used
    assert used <= pins.items()


def test_lint_finds_nothing(project):
    project.write(tiny_systems())
    assert "in a good condition" in project.run("--lint", "text").text


def test_the_dag_is_the_plan_and_names_experiments_and_seeds(project, monkeypatch):
    """A rule that left out one of its step's inputs would lack an edge here."""
    curves = {"family": "dataset", "path": "config/examples/inputs/curves.csv", "source": "s.txt"}
    (project.folder / "s.txt").write_text("0.5 1.5\n1.5 2.5")
    pde = {"family": "elliptic", "space": {"basis": "p1", "dim": 3}}
    project.write(
        tiny_systems("pde", seeds=[3], tasks=pde, test={"reference_refinements": 1}),
        tiny_systems("modes", tasks=pde | {"space": {"basis": "eigen", "mesh": "square"}}),
        tiny_stored("matrices"),
        tiny_transport("curves", tasks=curves, train={}),
        tiny_transport("chairs", tasks={"family": "dataset", "dataset": "modelnet10"}, train={}),
        overlays=[{"name": "both", "experiments": ["curves", "chairs"]}],
        device="cuda",
    )
    monkeypatch.chdir(project.folder)
    monkeypatch.delenv("ICLOPS_DATA", raising=False)
    planned = plan(load_study([Path("study.yaml")]))
    assert {step.rule for step in planned.steps.values()} == set(store.RULES)

    text = project.run("-n", "--printshellcmds").text
    assert not (project.folder / "results").exists()
    first, leader = (address for address in planned.steps if address.startswith("generate/"))
    for address, step in planned.steps.items():
        assert (f" {step.module} {address} " in text) == (address != first)
    graph = project.run("--dag").text
    jobs = re.findall(r'(\d+)\[label = "(\w+)\\njob: (.*?)"', graph)
    assert "pretrain_gpu" in graph
    address = {number: f"{rule.removesuffix('_gpu')}/{job}" for number, rule, job in jobs}
    edges = {
        (address.get(a), address[b])
        for a, b in re.findall(r"(\d+) -> (\d+)", graph)
        if b in address
    }
    steps = planned.steps.items()
    inputs = {(planned.address(each), a) for a, step in steps for each in step.inputs.values()}
    assert edges == {(leader if source == first else source, a) for source, a in inputs}
    assert "train pde-seed3" in map(store.title_of, address.values())
    assert re.search(r"rule train:[^$]*?wildcards: job=pde-seed3-", text)
