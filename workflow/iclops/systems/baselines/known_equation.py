"""Solvers that know the PDE, and ignore the prompt."""

from typing import Any

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.pde.whole_mesh import System
from iclops.systems.families._pde import Pde
from iclops.systems.family import task_stream
from iclops.systems.mesh_tests import WholeMeshPredictor
from iclops.systems.solvers import Fixed
from iclops.systems.test_set import Solving
from iclops.systems.training_set import TrainingSet
from iclops.systems.trials import OnWholeMesh

_SNAPSHOT_TASKS = 32


class Typical(Baseline):
    """The PDE's solution on the whole mesh, with every coefficient at its typical value."""

    name, label, rank = "typical", "Typical coefficients", 31

    def suits(self, point: Any, test: Any) -> bool:
        return isinstance(point.tasks, Pde) and point.tasks.space.basis != "sine"

    def is_default(self, point: Any) -> bool:
        return point.model.architecture == "learned_prior"

    def fit(self, training: TrainingSet) -> Predictor:
        family = training.problem.family
        assert isinstance(family, Pde)
        return Solving(Fixed(np.linalg.inv(family.built.reduced(family.typical_system.matrix))))


class PodGalerkin(Baseline):
    """Galerkin's method in the d leading principal components of training solutions. It is told
    each test task's true coefficients, which the models have to infer."""

    name, label, rank = "pod_galerkin", "POD-Galerkin, true coefficients", 32

    def suits(self, point: Any, test: Any) -> bool:
        return isinstance(point.tasks, Pde) and point.tasks.space.basis == "eigen"

    def fit(self, training: TrainingSet) -> Predictor:
        family, seed = training.problem.family, training.problem.seed
        assert isinstance(family, Pde)
        mesh, sample = family.whole, training.problem.covariates.mesh_sampler(family)
        draws, rng = family.draw(task_stream("train", seed), _SNAPSHOT_TASKS), stream(seed, "POD")
        systems = (System(mesh, matrix) for matrix in family.full_matrices(mesh.space, draws))
        count = -(-8 * family.size // _SNAPSHOT_TASKS)
        snapshots = np.vstack([system.solve(sample(rng, count)) for system in systems])
        states = mesh.padded(snapshots)
        mixing = np.linalg.eigh(states @ (mesh.space.full_gram @ states.T))[1][:, -family.size :]
        modes = np.linalg.qr(snapshots.T @ mixing).Q

        def answer(trial: Any) -> OnWholeMesh | None:
            if not isinstance(system := trial.system, System):  # it is in other elements
                return None
            loads = (trial.whole_query + system.boundary_load) @ modes
            within = np.linalg.solve(modes.T @ (system.matrix @ modes), loads.T)
            return OnWholeMesh((modes @ within).T)

        return WholeMeshPredictor(answer)
