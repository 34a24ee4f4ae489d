"""Test tasks that are solved on their whole mesh, with explicit loads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from iclops.core.scores import Errors, Estimate, Score, mean_of
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.pde.calibration.calibrator import Calibrator
from iclops.pde.calibration.posterior import Posterior
from iclops.pde.forms import Matrix, dense
from iclops.pde.sensors import probes
from iclops.pde.solvers import Inverse, is_factorised
from iclops.pde.whole_mesh import System
from iclops.systems.covariance import Covariates, Sampler
from iclops.systems.families._pde import Pde
from iclops.systems.prompts import Prompts
from iclops.systems.reduction import Basis, Reduced
from iclops.systems.solvers import Fixed
from iclops.systems.test_set import SystemTests
from iclops.systems.trials import (
    MOST_SOLVED,
    QUERIES,
    Answered,
    Bounded,
    OnWholeMesh,
    Solution,
    Trial,
)

_BASIS_TASKS = 16


@dataclass(frozen=True, eq=False)
class MeshTasks:
    """Those of one shift."""

    trained: Pde
    family: Pde
    covariates: Covariates
    draws: Arrays
    sensors: int | None = None
    noise: float = 0.0
    """On the sensors, as a share of their readings."""

    @cached_property
    def basis(self) -> Basis | None:
        modes = self.trained.built.modes
        return None if modes is None else Basis(modes, self.trained.typical_system)

    @property
    def are_exact_in_basis(self) -> bool:
        """Elements are a basis of the whole mesh, so for Gaussian loads `SystemTests` will do."""
        is_plain = not (self.basis or self.trained.boundary_data or self.sensors)
        return is_plain and self.covariates._is_gaussian

    @cached_property
    def sample(self) -> Sampler:
        return self.covariates.mesh_sampler(self.trained)

    def systems(self) -> Iterator[Any]:
        mesh = self.family.whole
        systems = (System(mesh, each) for each in self.family.full_matrices(mesh.space, self.draws))
        if self.trained.space == self.family.space:
            return systems
        return (_InOtherSpace(each, self.trained) for each in systems)

    def probes(self, rng: np.random.Generator) -> Matrix | None:
        """At random nodes that are not fixed."""
        if not self.sensors:
            return None
        elements = self.trained.elements
        nodes = rng.permutation(elements.free_nodes)[: self.sensors]
        return probes(elements, elements.nodes[nodes], str)

    def readings(
        self, solutions: np.ndarray, at: Matrix | None, rng: np.random.Generator
    ) -> np.ndarray:
        mesh, noise = self.trained.whole, self.covariates.label_noise
        if at is not None:
            solutions = (at @ mesh.states(solutions).T).T
            size = np.sqrt(np.mean((solutions - at @ mesh.level) ** 2))
            noise = np.hypot(noise, self.noise * size)
        return solutions + noise * rng.standard_normal(solutions.shape) if noise else solutions


class _InOtherSpace:
    """A task of other elements on the same domain. Sources and solutions are interpolated."""

    def __init__(self, system: System, trained: Pde) -> None:
        ours, theirs = trained.elements, system.mesh.elements
        self.system = system
        self.sources = Inverse(trained.whole.mass, ours)
        there = probes(ours, theirs.nodes[theirs.free], str)[:, ours.free]
        self.loads = system.mesh.mass @ there
        self.back = probes(theirs, ours.nodes[ours.free], str)[:, theirs.free]

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return (self.back @ self.system.solve((self.loads @ self.sources(loads.T)).T).T).T


@dataclass(frozen=True)
class MeshTrial(Trial):
    """One task. The fields of `Trial` are in the model's basis, and those below are not."""

    loads: np.ndarray
    readings: np.ndarray
    probes: Matrix | None
    whole_query: np.ndarray
    whole_truth: np.ndarray
    system: System
    reduced: Reduced


class WholeMeshPredictor(Predictor):
    """It needs no pairs in the basis."""


class Calibrating(WholeMeshPredictor):
    """The learned prior of a PDE on a mesh, as it is scored."""

    def __init__(self, calibrator: Calibrator, noise: float) -> None:
        """It is told the `noise` of its training, and estimates any other."""
        super().__init__(self._answer)
        self.calibrator, self.noise = calibrator, noise or None

    def _answer(self, trial: Trial) -> OnWholeMesh | Answered:
        if isinstance(trial, MeshTrial):
            posterior = self.calibrator.condition(
                trial.loads, trial.readings, trial.probes, self.noise
            )
            answer, errors, warned = _answered(posterior, trial.whole_query)
            return OnWholeMesh(answer, Bounded(errors, np.array([warned])))
        prompts, count = trial.prompts, trial.prompts.inputs.shape[1]
        mixing = np.sqrt(prompts.length) * np.eye(count)
        if prompts.length > count and not trial.law.noise:  # the further pairs depend on these
            mixing = np.vstack([mixing, mixing.mean(axis=0)])
        rows = [
            _answered(self.calibrator.condition(mixing @ x, mixing @ y, noise=self.noise), query)
            for x, y, query in zip(prompts.inputs, prompts.outputs, trial.query, strict=True)
        ]
        return Answered.of(rows)

    def scores(self, test: Any) -> Iterator[Score]:
        if test.is_in_domain:
            yield Score("prior_rank", None, Estimate(float(self.calibrator.coefficients.own), 0.0))


def _answered(posterior: Posterior, query: np.ndarray) -> tuple[np.ndarray, Errors, bool]:
    answer = posterior.solve(query)
    return answer, posterior.errors(answer), posterior.is_unexplained


class MeshTests(SystemTests):
    """A prompt of over `MOST_SOLVED` pairs is drawn within the basis, and only its first few are
    solved on the whole mesh."""

    mesh_tasks: MeshTasks
    is_sampled = True

    def trials(self, length: int) -> Iterator[MeshTrial]:
        tasks, mesh = self.mesh_tasks, self.mesh_tasks.trained.whole
        count = length if length <= MOST_SOLVED else 32 if is_factorised(mesh.elements) else 8
        solved = zip(tasks.systems(), self.operators, strict=False)
        for index, (system, operator) in enumerate(solved):
            # All lengths get the same queries and sensors.
            rng = stream(self.seed, f"{self.split} loads", index)
            at, query = tasks.probes(rng), tasks.sample(rng, QUERIES)
            solutions = system.solve(loads := tasks.sample(rng, count))
            readings = tasks.readings(solutions, at, rng)
            if at is not None:
                level = mesh.level[mesh.free]
                about_level = readings - at @ mesh.states(level)
                solutions = level + self._fitted(about_level, at[:, mesh.free])
            reduced = Reduced(tasks.basis, loads, solutions, None if mesh.is_homogeneous else mesh)
            if count < length:
                prompts, _ = Prompts.draw(rng, operator[None], self.law, length)
            else:
                noise = self.law.noise * rng.standard_normal(reduced.inputs.shape) * (at is None)
                outputs = reduced.outputs + noise if len(noise) else noise
                prompts = Prompts.from_samples(reduced.inputs, outputs)
            inner = reduced.queries(query)[None]
            whole = loads, readings, at, query, system.solve(query), system, reduced
            yield MeshTrial(prompts, inner, inner @ operator.T, self.law, *whole)

    def _fitted(self, readings: np.ndarray, at: Matrix) -> np.ndarray:
        """For models that need whole solutions: the least change that fits the sensors."""
        basis, weight = self.mesh_tasks.basis, np.linalg.inv(self.law.weight)
        functions = basis.modes @ weight if basis else weight
        return readings @ np.linalg.pinv(dense(at @ functions), 1e-2).T @ functions.T

    def answer(self, predictor: Predictor, trial: MeshTrial) -> Any:
        """With boundary values, one pair leaves a model in the basis nothing to read."""
        tasks, query = self.mesh_tasks, trial.whole_query
        if isinstance(solver := getattr(predictor, "solver", None), Fixed):
            basis, typical = tasks.basis, tasks.trained.typical_system
            inner = (query @ basis.modes if basis else query) @ solver.operator.T
            lifted = basis.lifted(query, inner) if basis else inner
            return OnWholeMesh(lifted + typical.solve(0 * query[:1]))
        if not trial.prompts.length and not isinstance(predictor, WholeMeshPredictor):
            return None
        return predictor.answer(trial)

    def outcomes(
        self, trial: Trial, predictor: Predictor, answer: Any, seconds: float
    ) -> Iterator[Solution]:
        assert isinstance(trial, MeshTrial)
        inner, query = None, trial.whole_query
        if not isinstance(answer, OnWholeMesh):
            (inner,) = super().outcomes(trial, predictor, answer, seconds)
            whole, reduced = trial.reduced.answers(query, inner.prediction[0]), trial.reduced
            if bounded := inner.bounded:
                bounded = bounded._replace(errors=reduced.widened(bounded.errors, query, whole))
            answer = OnWholeMesh(whole, bounded)
        mesh, truth = self.mesh_tasks.trained.whole, trial.whole_truth[None]
        yield Solution(
            prediction=answer.prediction[None],
            truth=truth,
            seconds=seconds,
            squared_norms=mesh.squared_norms,
            truth_squares=mesh.squared_sizes(truth),
            bounded=answer.bounded,
            in_basis=inner,
            is_reduced=bool(self.mesh_tasks.basis),
        )

    def facts(self) -> list[Score]:
        """With the error of the exact solution in the basis, which has no static correction."""
        basis, mesh = self.mesh_tasks.basis, self.mesh_tasks.trained.whole
        if not (basis and self.is_in_domain):
            return self.known
        first, errors = replace(self, operators=self.operators[:_BASIS_TASKS]), []
        for trial, operator in zip(first.trials(1), first.operators, strict=True):
            loads = (trial.whole_query + trial.system.boundary_load) @ basis.modes
            within = loads @ operator.T @ basis.modes.T
            errors.append(mesh.relative(within, trial.whole_truth).mean())
        return [Score("basis_error", None, mean_of(errors)), *self.known]
