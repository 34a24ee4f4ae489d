"""A whole study on a mesh of 100,000 nodes, from its file to its report."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skfem
import yaml

from benchmarks.pipeline import timed_run
from benchmarks.timing import Row

TARGET_SECONDS = 600
TASKS = {
    "family": "elliptic",
    "space": {"basis": "eigen", "mesh": "mesh.vtu"},
    "diffusion": {"field": "lognormal", "amplitude": 6},
    "boundaries": {"xmin": "dirichlet", "rest": "neumann"},
}


def _shaken(kind: type[skfem.Mesh], ticks: int) -> skfem.Mesh:
    """A grid on the unit box, with its inner nodes moved at random."""
    mesh = kind.init_tensor(*[np.linspace(0, 1, ticks)] * kind.elem.refdom.dim())
    is_inner = ((mesh.p > 0) & (mesh.p < 1)).all(axis=0)
    moves = np.random.default_rng(0).uniform(-0.15, 0.15, mesh.p.shape) / ticks
    return kind(mesh.p + is_inner * moves, mesh.t)


def run() -> Iterator[Row]:
    for mesh in (_shaken(skfem.MeshTet, 47), _shaken(skfem.MeshTri, 317)):
        experiment = {
            "name": "large",
            "kind": "systems",
            "seeds": [0],
            "tasks": TASKS,
            "covariates": {"family": "smooth"},
            "model": [{"architecture": "one_layer"}, {"architecture": "learned_prior"}],
        }
        with tempfile.TemporaryDirectory() as folder:
            mesh.save(Path(folder, "mesh.vtu"))
            Path(folder, "large.yaml").write_text(yaml.safe_dump({"experiments": [experiment]}))
            seconds, peak = timed_run(folder, "large.yaml")
        note = f"{mesh.dim()}-D, {mesh.nvertices:,} nodes and {mesh.nelements:,} cells"
        yield Row("large mesh", "the target", seconds, TARGET_SECONDS, peak, note)
