"""A copy of the project to run Snakemake in, and to edit."""

import gzip
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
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


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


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
        new = [path for path, stamp in self.manifests().items() if before.get(path) != stamp]
        return Outcome(done.returncode, done.stdout, sorted(path.parts[-3] for path in new))

    def manifests(self):
        found = self.folder.glob("results/store/*/*/manifest.json")
        return {path: path.stat().st_mtime_ns for path in found}

    def metrics(self, experiment, study="study"):
        return pd.read_parquet(self.folder / "results" / study / experiment / "metrics.parquet")


def idx_files():
    """A tiny data set in MNIST's layout, in which every pixel is 20 times the label."""
    files = {}
    for split, count in (("train", 80), ("t10k", 40)):
        labels = np.arange(count, dtype=np.uint8) % 10
        images = np.broadcast_to(20 * labels[:, None, None], (count, 8, 8))
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            files[f"{split}-{name}-ubyte.gz"] = gzip.compress(header + array.tobytes(), mtime=0)
    return files


@contextmanager
def mirror(files):
    """A loopback server. The first part of a path is the fault that it commits."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            _, fault, name = self.path.split("/")
            self.send_response(int(fault) if fault.isdigit() else 200)
            self.send_header("Content-Length", str(len(files[name])))
            self.end_headers()
            self.wfile.write(
                {"cut": files[name][:9], "wrong": files[name][::-1]}.get(fault, files[name])
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def closed_port():
    """The URL of a loopback port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def run_here(plan, *rules):
    """Run a plan's steps, or those of some rules, in this process: far quicker than Snakemake."""
    from iclops.pipeline import runner, store
    from iclops.pipeline.publish import publish

    for address, step in plan.steps.items():
        if step.rule in (rules or store.RULES):
            store.write_json(store.spec_path(address), step.spec("cpu"))
            runner.run_step(address)
    if not rules:
        publish(plan.publication())
