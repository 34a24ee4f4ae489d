"""Snakemake's own tools work on the workflow, and its conda environment is the pinned one."""

import re
import tomllib

import yaml

from support import ROOT, tiny_systems


def names(requirements):
    return {re.split("[<>=]", line)[0].lower() for line in requirements}


def test_conda_pins_the_library_as_the_requirements_do():
    environment = yaml.safe_load((ROOT / "envs/conda.yaml").read_text())
    pins = environment["dependencies"][-1]["pip"]
    assert set(pins) <= set((ROOT / "envs/requirements.txt").read_text().splitlines())
    needed = names(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    not_in_jobs = {"snakemake", "snakemake-executor-plugin-slurm", "pygments"}
    assert names(pins) == needed - not_in_jobs


def test_lint_finds_nothing(project):
    project.write(tiny_systems())
    assert "in a good condition" in project.run("--lint", "text").text


def test_report_lists_the_jobs_that_ran(project):
    project.write(tiny_systems())
    project.run("--until", "generate")
    outcome = project.run("--report", "workflow.html")
    assert not outcome.computed
    assert "Missing metadata for file results/store/generate" not in outcome.text
    assert '"rule": "generate"' in (project.folder / "workflow.html").read_text()
