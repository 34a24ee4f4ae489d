"""Calibration as a user meets it, on data that scikit-fem makes: its errors, and its time.

The wheelset is read from data/wheelset.vtk, and left out if it is not there. Each row's peer is one
assembly and solve by scikit-fem, which is told the coefficient.
"""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyamg
import skfem
from scipy.sparse.linalg import splu
from skfem.helpers import dot, grad
from skfem.models.poisson import laplace, mass
from threadpoolctl import threadpool_limits

import iclops
from benchmarks.large_meshes import shaken_cube
from benchmarks.pipeline import timed_run
from benchmarks.timing import Row
from iclops.core.memory import peak_mb
from iclops.pde.field import sine_series

WHEELSET = Path("data/wheelset.vtk").resolve()
CASES, QUERIES, SENSORS = 5, 4, 40
LOADS = "smooth", "patch", "flux", "point"
STUDY = """
experiments:
  - name: part
    kind: systems
    tasks:
      family: elliptic
      space: {basis: eigen, mesh: mesh.vtu, dim: 2}
      diffusion: {field: lognormal, amplitude: 8}
      potential: 0
      boundaries: {xmin: dirichlet, xmax: dirichlet, rest: neumann}
    covariates: {family: smooth}
    model: {architecture: learned_prior}
"""


class Part:
    """A mesh in scikit-fem. Loads and solutions have a number for each node."""

    def __init__(self, mesh: skfem.Mesh) -> None:
        self.mesh, self.basis = mesh, skfem.Basis(mesh, mesh.elem(), intorder=2)
        self.low, self.extent = mesh.p.min(axis=1), np.ptp(mesh.p, axis=1)
        along = (mesh.p[0] - self.low[0]) / self.extent[0]
        self.free = np.flatnonzero(np.minimum(along, 1 - along) > 1e-6)
        self.mass = mass.assemble(self.basis)
        self.gram = laplace.assemble(self.basis) + self.mass
        self.surface = mass.assemble(skfem.FacetBasis(mesh, mesh.elem()))

    def series(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        blocks = np.array_split((points - self.low) / self.extent, 1 + len(points) // 2**14)
        return np.hstack([weights @ sine_series(b, weights.shape[-1], 2, 2) for b in blocks])

    def near(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points - centre, axis=-1) < 0.07 * self.extent.max()

    def solver(self, weights: np.ndarray, inclusion: Any = None) -> Callable[..., np.ndarray]:
        points = np.asarray(self.basis.global_coordinates()).reshape(3, -1).T
        diffusion = np.exp(8 * self.series(points, weights)).reshape(self.basis.dx.shape)
        if inclusion is not None:
            diffusion[self.near(self.mesh.p.T[self.mesh.t].mean(axis=0), inclusion)] *= 10
        form = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v)))
        matrix = form.assemble(self.basis, a=diffusion)[self.free][:, self.free]
        if len(self.free) < 20_000:
            solve = splu(matrix.tocsc(), "MMD_AT_PLUS_A").solve
        else:
            levels = pyamg.smoothed_aggregation_solver(matrix)

            def solve(load: np.ndarray) -> np.ndarray:
                return levels.solve(load, tol=1e-11, accel="cg")

        def solved(loads: np.ndarray) -> np.ndarray:
            found = np.zeros_like(loads)
            found[:, self.free] = [solve(load) for load in loads[:, self.free]]
            return found

        return solved

    def loads(self, kind: str, rng: np.random.Generator, count: int) -> np.ndarray:
        nodes = self.mesh.p.T
        if kind == "smooth":
            return self.series(nodes, rng.standard_normal((count, 128))) @ self.mass
        allowed = np.intersect1d(
            self.free, self.mesh.boundary_nodes() if kind == "flux" else self.free
        )
        centres = rng.choice(allowed, (count, 1))
        if kind == "point":
            return 1.0 * (np.arange(len(nodes)) == centres)
        return self.near(nodes, nodes[centres]) @ (self.surface if kind == "flux" else self.mass)

    def errors(self, answers: np.ndarray, truth: np.ndarray) -> np.ndarray:
        squares = [np.sum(each @ self.gram * each, axis=1) for each in (answers - truth, truth)]
        return np.sqrt(squares[0] / squares[1])


def _trained(mesh: skfem.Mesh) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        mesh.save(Path(folder, "mesh.vtu"))
        Path(folder, "part.yaml").write_text(STUDY)
        timed_run(folder, "part.yaml", "--until", "train")
        return iclops.load(next(Path(folder, "results/store/train").glob("*/model.safetensors")))


def _trial(name: str, model: Any, part: Part, data: str, tasks: int, queries: int) -> Iterator[Row]:
    """From five smooth load cases. `data` says how their solutions are made and measured."""
    rng, nodes, found, times = np.random.default_rng(2), part.mesh.p.T, [], []
    kinds = LOADS[:2] if "finer" in data else LOADS  # others are no functions on the finer mesh
    fine = Part(part.mesh.refined()) if "finer" in data else part
    for _ in range(tasks):
        weights, centre = rng.standard_normal(64), nodes[rng.choice(part.free)]
        x = np.vstack(
            [part.loads("smooth", rng, CASES), *(part.loads(k, rng, queries) for k in kinds)]
        )
        started = time.perf_counter()
        solver = part.solver(weights, centre if "inclusion" in data else None)
        solver(x[:1])
        peer = time.perf_counter() - started
        y = known = solver(x)
        if fine is not part:
            sources = splu(part.mass.tocsc()).solve(x.T).T
            sources = np.hstack([sources, sources[:, part.mesh.edges].mean(axis=1)])
            y = fine.solver(weights)(sources @ fine.mass)[:, : len(nodes)]
        at = rng.choice(part.free, SENSORS, replace=False) if "sensors" in data else slice(None)
        readings = y[:CASES, at]
        if "noise" in data:
            readings = readings + 0.01 * np.sqrt(np.mean(readings**2)) * rng.normal(
                size=readings.shape
            )
        sensors = nodes[at] if "sensors" in data else None

        clock = [time.perf_counter()]
        prompted = model.condition(x[:CASES], readings, loads=True, sensors=sensors)
        clock.append(time.perf_counter())
        answers = np.array([prompted.solve(load) for load in x[CASES:]])
        clock.append(time.perf_counter())
        bounds = prompted.errors(x[CASES:]).bound
        clock.append(time.perf_counter())
        times.append([*np.diff(clock) / [1, len(answers), len(answers)], peer])
        rivals = answers, part.solver(0 * weights)(x[CASES:]), known[CASES:]
        found.append([*(part.errors(each, y[CASES:]) for each in rivals), bounds])
    prompt, load, bound, peer = np.median(times, axis=0)
    steps = (
        f"slowest {np.max(times, axis=0)[0]:.1f} s; a load {load:.3f} s; its bound {bound:.3f} s"
    )
    yield Row(name, "scikit-fem", prompt, peer, peak_mb(), f"{data}: {steps}")
    for place, kind in enumerate(kinds):
        ours, typical, told, bounds = np.swapaxes(found, 0, 1)[..., place * queries :][
            ..., :queries
        ]
        note = (
            f"{data}, {kind}: median {np.median(ours):.2g}, mean {ours.mean():.2g}, covered "
            f"{np.mean(ours <= bounds):.0%}; typical {np.median(typical):.2g}, "
            f"told {np.median(told):.2g}"
        )
        yield Row(name, "", np.nan, np.nan, np.nan, note)


def run() -> Iterator[Row]:
    from iclops.io.meshes import read_mesh

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        if WHEELSET.exists():
            file = read_mesh(WHEELSET)
            part = Part(skfem.MeshTet(file.points.T.copy(), file.cells.T.copy()))
            model = _trained(part.mesh)
            for data, tasks in {
                "clean": 20,
                "an inclusion": 20,
                "noise": 10,
                "sensors, noise": 100,
                "sensors, noise, an inclusion": 30,
                "a finer mesh": 10,
                "sensors, noise, a finer mesh": 10,
            }.items():
                yield from _trial("wheelset", model, part, data, tasks, QUERIES)
        part = Part(shaken_cube())
        model = _trained(part.mesh)
        for data in ("clean", "sensors, noise", "an inclusion"):
            yield from _trial("100,000 nodes", model, part, data, 1, 1)
