"""Tiny studies, and folders to run them in."""

import gzip
import importlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from unittest import mock

import numpy as np
import pandas as pd
import yaml

ROOT = Path(__file__).parents[1]

_HEAVY = """
from iclops.transport.models.cross_attention import CrossAttention

class Heavy(CrossAttention):
    def resources(self, dim, train):
        return super().resources(dim, train)._replace(gpu="gains")
"""


def tiny_systems(name="small", **changes):
    return {
        "name": name,
        "kind": "systems",
        "tasks": {"family": "rotated", "dim": 3},
        "train": {"tasks": 100, "prompt_length": 100},
        "test": {"tasks": 20, "prompt_length": [50, 200]},
    } | changes


def tiny_stored(name="small", **changes):
    """Matrices from a file are stored by a `generate` step, and those of `tiny_systems` are not."""
    tasks = {"family": "file", "path": str(ROOT / "config/examples/inputs/upwind.mtx")}
    return tiny_systems(name, tasks=tasks) | changes


def tiny_transport(name="moved", **changes):
    return {
        "name": name,
        "kind": "transport",
        "tasks": {"family": "gaussian", "dim": 2, "mean": {"low": 1, "high": 2}},
        "model": {"width": 8},
        "train": {"tasks": 20, "steps": 20, "queries": 16, "batch": 2},
        "test": {"tasks": 2, "prompt_length": [8], "without": ["entropic"]},
    } | changes


def clusters(rng, shares, count, shift=0.0, dim=5):
    """Unit Gaussians, 8 or more apart, and the number of each row's cluster."""
    kinds = rng.choice(len(shares), count, p=shares)
    centres = np.eye(len(shares), dim) * (6 + np.arange(len(shares)))[:, None]
    return centres[kinds] + rng.standard_normal((count, dim)) + shift, kinds


def tiny_two_sided(name="pairs", **changes):
    return {
        "name": name,
        "kind": "transport",
        "tasks": {"family": "mixtures", "dim": 2},
        "model": {"architecture": "two_sided", "layers": 1, "width": 8},
        "train": {"steps": 5, "prompt_length": 32, "batch": 2},
        "test": {"tasks": 1, "prompt_length": [16], "without": ["resample", "floor"]},
    } | changes


def tiny_operators(name="waves", **changes):
    return {
        "name": name,
        "kind": "operators",
        "tasks": {"family": "conservation_law", "cells": 16},
        "model": {"width": 8, "layers": 1},
        "train": {"tasks": 40, "steps": 5},
        "test": {"tasks": 4},
    } | changes


def drifting(count, points=20, seed=0, speed=None):
    """Trajectories of nine frames, in each of which a sine drifts at a speed of its own."""
    rng = np.random.default_rng(seed)
    speeds, phases = rng.uniform(-0.05, 0.05, (count, 1, 1)), rng.random((count, 1, 1))
    places = np.arange(points) / points - (speed or speeds) * np.arange(9)[:, None]
    return np.sin(2 * np.pi * (places + phases))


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
        """It is laid out as a checkout, and shares the source with this one."""
        for part in ("profiles", "config"):
            shutil.copytree(ROOT / part, folder / part)
        for part in ("workflow", "envs", "Snakefile"):
            (folder / part).symlink_to(ROOT / part)
        return cls(folder)

    def copy(self, folder):
        shutil.copytree(self.folder, folder, symlinks=True, dirs_exist_ok=True)
        return Project(folder)

    def write(self, *experiments, study="study", **keys):
        text = yaml.safe_dump({"experiments": list(experiments), **keys}, sort_keys=False)
        (self.folder / f"{study}.yaml").write_text(text)

    def for_a_gpu(self, transport):
        """The experiment with a model that `device: auto` sends to a GPU, however small it is."""
        (self.folder / "heavy.py").write_text(_HEAVY)
        return transport | {"model": transport["model"] | {"architecture": "heavy.py:Heavy"}}

    def command(self, *options, study="study"):
        snakemake = [sys.executable, "-m", "snakemake", "--cores", "2"]
        return [*snakemake, *options, "--configfile", f"{study}.yaml"]

    def run(self, *options, study="study", check=True, **variables):
        return self.call(self.command(*options, study=study), check, **variables)

    def run_here(self):
        """Bring the study up to date quickly, with blank figures."""
        with chdir(self.folder), blank_figures("*"):
            run_here(plan_of("study.yaml"))

    def iclops(self, *words, check=True):
        command = [sys.executable, "-m", "iclops", *words]
        return self.call(command, check, PYTHONPATH=str(self.folder / "workflow"))

    def status(self):
        return self.iclops("status", "study.yaml").text

    def published(self, *parts):
        """The bytes and time of each file under this part of the study's folder."""
        files = self.folder.joinpath("results/study", *parts).rglob("*")
        return {
            file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files if file.is_file()
        }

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
        return {path: path.read_bytes() for path in found}  # each records its own duration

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
            if fault.endswith("-once"):
                fault = fault.removesuffix("-once") if requests.count(self.path) == 1 else "good"
            content = gzip.compress(files[name]) if fault == "compressed" else files[name]
            self.send_response(int(fault) if fault.isdigit() else 200)
            if fault == "unsized":
                content = content[:9]
            else:
                self.send_header("Content-Length", str(len(content)))
            if fault in ("compressed", "labelled-gzip"):
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write({"cut": content[:9], "wrong": content[::-1]}.get(fault, content))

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


def plan_of(config):
    from iclops.config.study import load_study
    from iclops.pipeline.plan.study import plan

    forget_own_code()
    return plan(load_study([Path(config)]))


@cache  # it is asked of every module that is imported
def _is_theirs(path):
    path = Path(path).resolve()
    is_ours = path.is_relative_to(ROOT) or path.is_relative_to(sys.prefix)
    return path.is_relative_to(Path(tempfile.gettempdir()).resolve()) and not is_ours


def forget_own_code():
    """Drop the users' files that have run, as the end of a process would."""
    from iclops.core import own_code

    folders = {str(file.parent) for file in own_code._loaded}
    if folders:
        for name, module in list(sys.modules.items()):
            spec = vars(module).get("__spec__") if type(module) is type(sys) else None
            places = [spec.origin] if spec and spec.has_location else []
            if any(map(_is_theirs, places or (spec and spec.submodule_search_locations) or [])):
                del sys.modules[name]
    sys.path[:] = [p for p in sys.path if p not in folders and not (p and _is_theirs(p))]
    own_code._loaded.clear()
    importlib.invalidate_caches()


def run_step_here(plan, address):
    from iclops.pipeline.cache import store
    from iclops.pipeline.jobs import runner

    store.write_json(store.spec_path(address), plan.spec(address))
    forget_own_code()
    runner.run_job(plan.steps[address].module, address)


def run_here(plan, *rules):
    """Run a plan's steps, or those of some rules, in this process: far quicker than Snakemake."""
    from iclops.pipeline.publish import experiment, study

    for address, step in plan.steps.items():
        if not rules or step.rule in rules:
            run_step_here(plan, address)
    if not rules:
        publications = publications_of(plan)
        for each in publications.experiments.values():
            experiment.publish(each)
        study.publish(publications.study)


def publications_of(plan):
    from iclops.pipeline.plan.state import CacheState
    from iclops.pipeline.publish.publications import Publications

    return Publications(plan, CacheState(plan))


@contextmanager
def edited(*modules, edit=lambda source: source + b"\nEDITED = True\n"):
    """Planning and the jobs' checks see these files of iclops as changed. None is written."""
    paths, read = {ROOT / "workflow/iclops" / module for module in modules}, Path.read_bytes
    assert all(path.is_file() for path in paths)
    with mock.patch.object(Path, "read_bytes", lambda p: edit(read(p)) if p in paths else read(p)):
        yield


@contextmanager
def blank_figures(pattern):
    """Build every figure, but save a blank one under these names. Rendering takes half of a run."""
    from matplotlib.figure import Figure

    render = Figure.savefig

    def save(figure, path, **options):
        is_blank = isinstance(path, Path) and path.match(pattern)  # an animation's frames have none
        render(Figure((0.1, 0.1)) if is_blank else figure, path, **options)

    with mock.patch.object(Figure, "savefig", save):
        yield


def pending(plan):
    """The rule of each step that a run would compute."""
    from iclops.pipeline.plan.state import CacheState

    return sorted(plan.steps[address].rule for address in CacheState(plan).pending)


def flip_a_bit(path):
    """Damage a file as a disk would, with no change in its size or time."""
    data, before = bytearray(path.read_bytes()), path.stat()
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def is_alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def changed(before, after):
    """The rules of the steps that the second plan has and the first has not."""
    return {key.split("/")[0] for key in after.addresses.keys() - before.addresses.keys()}
