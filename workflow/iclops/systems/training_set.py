"""What the methods of a systems experiment are fitted to, when they are scored."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

import numpy as np

from iclops.core.artefacts import MODEL
from iclops.core.errors import IclopsError
from iclops.core.scores import Estimate, Score
from iclops.core.scoring import Predictor
from iclops.pde.calibration.calibrator import Calibrator
from iclops.systems import diversity, solvers
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.families._pde import Pde
from iclops.systems.family import MapFamily, Systems, task_stream
from iclops.systems.mesh_tests import Calibrating
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.one_layer.population import population_minimiser
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.stored import StoredSolver
from iclops.systems.test_set import Solving, SystemTests, break_even, excess_risk
from iclops.systems.trials import Answered, Trial
from iclops.training.settings import training_count

log = logging.getLogger(__name__)

_FEW = 256
"""The most training tasks that tune a ridge's penalty, or are certified as diverse."""


class Problem:
    """The training family of one seed, with what all methods may ask of it."""

    def __init__(self, family: Systems, covariates: Covariates, seed: int) -> None:
        self.family, self.covariates, self.seed = family, covariates, seed
        self.whitening = Whitening.of(family, covariates)
        self.mean = cache(partial(solvers.no_prompt, family, seed=seed))
        self.pool = cache(lambda count: family.tasks("train", seed, count).astype(np.float64))
        self.certificate = cache(self._certificate)
        self.best_layers: dict[int, OneLayer] = {}

    @cached_property
    def matrices(self) -> np.ndarray:
        few = min(_FEW, max(diversity.MATRICES_IF_LARGE, 2**24 // self.family.size**2))
        return self.family.sample(task_stream("train", self.seed), few)

    @cached_property
    def calibrator(self) -> Calibrator:
        """The one that a learned prior stores, on the mesh that is in memory already."""
        assert isinstance(self.family, Pde)
        return Calibrator(self.family.whole, self.family.equation)

    def _certificate(self, count: int) -> dict[str, float]:
        if isinstance(self.family, MapFamily):  # the theory of diversity is about systems
            return {"outputs": self.family._output_size}
        try:
            found = diversity.certify(self.matrices[:count])
        except IclopsError as error:
            log.warning("%s", error)
            return {}
        gap = "diversity_gap_bound" if found.gap_is_bound else "diversity_gap"
        return {"centraliser_dimension": found.centraliser_dimension, gap: found.gap}


@dataclass(frozen=True)
class TrainingSet:
    problem: Problem
    count: int
    """The number of training tasks."""
    inputs: dict[str, Path]
    excess: tuple[str, ...] = ()
    """The metrics that compare one layer with the best that there is."""
    candidates: int | None = None

    @property
    def operators(self) -> np.ndarray:
        """The maps from x to y of a few tasks of the training family, as (tasks, outputs, d)."""
        return self.problem.family._operators(self.problem.matrices.astype(np.float64))

    @property
    def pool(self) -> np.ndarray:
        """Those of all the training tasks."""
        return self.problem.pool(self.count)

    @property
    def mean(self) -> solvers.Fixed:
        return self.problem.mean(self.count)

    @property
    def model(self) -> StoredSolver:
        return StoredSolver.open(self.inputs["model"] / MODEL)

    def predictor_of(self, function: Callable[..., Any], name: str = "") -> Solving:
        """A `function(inputs, outputs, query)` of one task, with one vector in each row."""
        return Solving(solvers.on_samples(name, function, self.problem.seed))

    def stored_predictor(self, role: str, stage: str = "weights") -> Predictor:
        if stage == "weights" and (model := self.model).is_calibrating:
            return Calibrating(self.problem.calibrator, model.whitening.noise)
        return _Model(self, stage)


class _Model(Solving):
    """The model after training, or at an earlier stage."""

    def __init__(self, training: TrainingSet, stage: str) -> None:
        model = training.model
        super().__init__(model.predictor(stage))
        self.training, self.about = training, model.description
        self.is_trained = stage == "weights"
        if self.is_trained and isinstance(self.solver, PriorSolver):
            self.answer = partial(_with_bounds, self.solver)

    def scores(self, test: SystemTests) -> Iterator[Score]:
        yield from super().scores(test)
        if isinstance(self.solver, OneLayer) and test.law.is_gaussian:
            if self.is_trained:
                yield from break_even(test, self.solver, self.training.mean)
            for metric in self.training.excess if test.is_in_domain else ():
                yield Score(metric, None, self._excess(metric, test, self.solver))
        if test.is_in_domain:
            facts = self._training_facts() if self.is_trained else {}
            facts |= getattr(getattr(self.solver, "network", None), "diagnostics", dict)()
            yield from (Score(name, None, Estimate(float(v), 0.0)) for name, v in facts.items())

    def _training_facts(self) -> dict[str, float]:
        problem, count = self.training.problem, self.training.count
        if share := self.about["train"].get("validation"):
            distinct = problem.family.distinct_training_tasks()
            count = training_count(min(count, distinct or count), share)
        return problem.certificate(min(diversity.MATRICES, count)) | self.about.get("facts", {})

    def _excess(self, metric: str, test: SystemTests, layer: OneLayer) -> Estimate:
        """The risk is affine in 1/n, so a mix of training lengths counts as their harmonic mean."""
        trained = round(harmonic_mean(self.about["train"]["prompt_length"]["mix"]))
        length = trained if metric == "excess_mse" else max(test.lengths)
        if length not in (best := self.training.problem.best_layers):
            best[length] = population_minimiser(test.operators, test.law, length)
        return excess_risk(layer, best[length], test, length)


def _with_bounds(solver: PriorSolver, trial: Trial) -> Answered | np.ndarray:
    """Where clean pairs fix G, the error is rounding alone, and the prior has no say."""
    if trial.prompts.length >= trial.law.dim and not trial.law.noise:
        return solver(trial.prompts, trial.query)
    beliefs = zip(solver.given(trial.prompts), trial.query, strict=True)
    return Answered.of(
        [(q @ b.operator.T, solver.errors(b, q), solver.cannot_explain(b)) for b, q in beliefs]
    )
