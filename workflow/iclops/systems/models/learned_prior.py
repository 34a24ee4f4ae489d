from typing import Any

import numpy as np

from iclops.core.resources import Resources
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays, prefixed
from iclops.systems.covariance import Whitening
from iclops.systems.families._pde import Pde
from iclops.systems.family import MapFamily, Systems
from iclops.systems.model import Solver, SystemArchitecture, SystemTraining, TrainingTasks
from iclops.systems.prior.fitting import fit_prior
from iclops.systems.prior.solver import PriorSolver


class LearnedPrior(SystemArchitecture):
    """A Bayesian estimator for [prompts with few pairs](linear-systems.md#the-learned-prior).

    It is not a transformer. For matrices, it learns a prior from the training tasks, and chooses
    its own settings. On a mesh it is [Bayesian calibration](pdes.md), whose prior is the
    law of the PDE's coefficients.
    """

    sentence = (
        "A learned prior, which is a Bayesian linear estimator and not a transformer. It holds a "
        "Gaussian law of A or of A⁻¹, and answers with that law's mean given the prompt's pairs. "
        "Untrained, it is the least-squares fit of least norm in whitened covariates"
    )

    reads_operators = False  # it needs A as well as G, in float64
    refused_keys = "optimiser", "steps", "rate", "batch", "start", "start_scale", "snapshots"
    test_lengths = 1, 2, 4, 8, 16, 64

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"validation": 0.2, "prompt_length": {"mix": [1, 4, 16]}}

    def _fault(self, tasks: Systems) -> str | None:
        is_map = isinstance(tasks, MapFamily)
        return "learned_prior needs systems Ay = x, and these tasks are maps" if is_map else None

    def resources(self, size: int, train: SystemTraining) -> Resources:
        return Resources(min(40 * train.tasks * size**2, 1.4e9) + 2e8)

    def fit(self, training: TrainingTasks) -> Fit:
        family, seed = training.family, training.seed
        if isinstance(family, Pde) and family.is_inferable:
            arrays, about = family.equation.stored()
            usual = training.covariates.mesh_sampler(family)(stream(seed, "usual loads"), 4)
            weights = prefixed("equation", arrays) | {"usual_loads": usual}
            return Fit({}, weights, np.empty(0), converged=True, about={"equation": about})
        solver, facts = fit_prior(family, training.whitening, training.settings, seed)
        return Fit({}, solver.arrays(), np.empty(0), converged=True, about={"facts": facts})

    def solver(self, weights: Arrays, whitening: Whitening, seed: int) -> Solver:
        if not weights:
            return PriorSolver.untrained(whitening)
        return PriorSolver.restore(weights, whitening)
