"""A study on a mesh of 100,000 nodes, with both models at their default training."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skfem
import yaml

from benchmarks.pipeline import timed_run
from benchmarks.timing import Row
from iclops.pipeline.cache import store

TARGET_SECONDS = 600
TICKS = 47
EXPERIMENT = {
    "name": "large",
    "kind": "systems",
    "seeds": [0],
    "tasks": {
        "family": "elliptic",
        "space": {"basis": "eigen", "mesh": "mesh.vtu"},
        "diffusion": {"field": "lognormal", "amplitude": 6},
        "boundaries": {"xmin": "dirichlet", "rest": "neumann"},
    },
    "covariates": {"family": "smooth"},
    "model": [{"architecture": "one_layer"}, {"architecture": "learned_prior"}],
    "test": {"tasks": 2, "prompt_length": 1000},
}


def shaken_cube() -> skfem.Mesh:
    """A grid of tetrahedra, with its inner nodes moved at random."""
    mesh = skfem.MeshTet.init_tensor(*[np.linspace(0, 1, TICKS)] * 3)
    is_inner = ((mesh.p > 0) & (mesh.p < 1)).all(axis=0)
    moves = np.random.default_rng(0).uniform(-0.15, 0.15, mesh.p.shape) / TICKS
    return skfem.MeshTet(mesh.p + is_inner * moves, mesh.t)


def run() -> Iterator[Row]:
    """A row for each step. The target is for all that leads to one model."""
    with tempfile.TemporaryDirectory() as folder:
        shaken_cube().save(Path(folder, "mesh.vtu"))
        Path(folder, "large.yaml").write_text(yaml.safe_dump({"experiments": [EXPERIMENT]}))
        timed_run(folder, "large.yaml")
        for rule in ("reduce", "discretise", "train", "evaluate"):
            for path in Path(folder, "results/store", rule).glob("*/manifest.json"):
                record, name = store.read_json(path), path.parent.name.rpartition("-")[0]
                yield Row(
                    rule, "the target", record["seconds"], TARGET_SECONDS, record["peak_mb"], name
                )
