"""A copy of the project to run Snakemake in, and to edit."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml

ROOT = Path(__file__).parents[1]


def tiny_systems(name="small", **changes):
    return {
        "name": name,
        "kind": "systems",
        "tasks": {"family": "rotated", "dim": 3},
        "train": {"tasks": 100, "prompt_length": 100},
        "test": {"tasks": 20, "prompt_length": [50, 200]},
    } | changes


def tiny_transport(name="moved", **changes):
    return {
        "name": name,
        "kind": "transport",
        "tasks": {"family": "gaussian", "dim": 2, "mean": {"low": 1, "high": 2}},
        "model": {"width": 8},
        "train": {"tasks": 20, "steps": 20, "queries": 16, "batch": 2},
        "test": {"tasks": 2, "prompt_length": [8], "without": ["entropic"]},
    } | changes


@dataclass
class Outcome:
    code: int
    text: str
    computed: list[str]
    """The rule of each step that was computed."""


@dataclass
class Project:
    folder: Path

    @classmethod
    def create(cls, folder):
        for part in ("workflow", "profiles", "config", "envs"):
            shutil.copytree(ROOT / part, folder / part)
        shutil.copy(ROOT / "Snakefile", folder)
        return cls(folder)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Project(folder)

    def write(self, *experiments, study="study", **keys):
        text = yaml.safe_dump({"experiments": list(experiments), **keys}, sort_keys=False)
        (self.folder / f"{study}.yaml").write_text(text)

    def edit(self, module, old, new):
        path = self.folder / "workflow" / "iclops" / module
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def command(self, *options, study="study"):
        snakemake = [sys.executable, "-m", "snakemake", "--cores", "2"]
        return [*snakemake, *options, "--configfile", f"{study}.yaml"]

    def run(self, *options, study="study", check=True, **variables):
        return self.call(self.command(*options, study=study), check, **variables)

    def iclops(self, *words, check=True):
        command = [sys.executable, "-m", "iclops", *words]
        return self.call(command, check, PYTHONPATH=str(self.folder / "workflow"))

    def call(self, command, check=True, **variables):
        before = self.manifests()
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert not check or done.returncode == 0, done.stdout
        new = [path for path, time in self.manifests().items() if before.get(path) != time]
        return Outcome(done.returncode, done.stdout, sorted(path.parts[-3] for path in new))

    def manifests(self):
        found = self.folder.glob("results/store/*/*/manifest.json")
        return {path: path.stat().st_mtime_ns for path in found}

    def metrics(self, experiment, study="study"):
        return pd.read_parquet(self.folder / "results" / study / experiment / "metrics.parquet")
