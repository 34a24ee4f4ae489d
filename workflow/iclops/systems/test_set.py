"""The test tasks of one shift, and a solver's scores on them that need no sampling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from iclops.core.scores import Estimate, Score, greatest_of, ratio_of_means
from iclops.core.scoring import Predictor, TestSet
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver
from iclops.systems.one_layer.layer import OneLayer, Risk
from iclops.systems.prompts import Prompts, tasks_at_once
from iclops.systems.solvers import Fixed
from iclops.systems.trials import QUERIES, Answered, Solution, Trial

if TYPE_CHECKING:
    from iclops.systems.reference import Reference

_BLOCK = 2**18  # matrix entries handled at once


@dataclass
class SystemTests(TestSet):
    operators: np.ndarray
    law: Whitening
    lengths: Sequence[int]
    seed: int
    split: str = "test"
    is_in_domain: bool = True
    mesh_tasks: Any = None
    """On a mesh: the same tasks, as the `MeshTasks` that can be solved on all of it."""
    reference: "Reference | None" = None
    known: list[Score] = field(default_factory=list)
    is_sampled: ClassVar[bool] = False
    """Whether its errors are not those that the closed forms give."""

    def trials(self, length: int) -> Iterator[Trial]:
        """Every shift gets the same random numbers."""
        rng, law = stream(self.seed, f"{self.split} prompts", length), self.law
        for tasks in self._in_blocks(_BLOCK if law.is_gaussian else tasks_at_once(law, length)):
            prompts, query = Prompts.draw(rng, tasks, law, length, QUERIES)
            yield Trial(prompts, query, query @ tasks.mT, law)

    def _in_blocks(self, most: int = _BLOCK) -> list[np.ndarray]:
        step = max(1, min(most, _BLOCK // max(self.operators.shape[1:]) ** 2))
        return np.split(self.operators, range(step, len(self.operators), step))

    def outcomes(
        self, trial: Trial, predictor: Predictor, answer: Any, seconds: float
    ) -> Iterator[Solution]:
        solver, law = getattr(predictor, "solver", None), self.law
        prediction, bounded = answer if isinstance(answer, Answered) else (answer, None)
        risk = self.risk(solver) if isinstance(solver, OneLayer) and law.has_known_moments else None
        yield Solution(
            prediction=prediction,
            truth=trial.truth,
            seconds=seconds,
            squared_norms=trial.law.squared_norms,
            truth_squares=trial.truth_squares,
            bounded=bounded,
            is_exact=isinstance(solver, OneLayer | Fixed) and law.is_gaussian,
            floor=risk and risk.floor.mean() / risk.truth.mean(),
        )

    def facts(self) -> list[Score]:
        return self.known

    def risk(self, solver: OneLayer | Fixed) -> Risk:
        """In blocks, since the formula holds several copies of the tasks."""
        if solver not in self._risks:
            parts = [solver.risk(tasks, self.law) for tasks in self._in_blocks()]
            self._risks[solver] = Risk(*map(np.concatenate, zip(*parts, strict=True)))
        return self._risks[solver]

    @cached_property
    def _risks(self) -> dict[Solver, Risk]:
        return {}


class Solving(Predictor):
    """A solver as it is scored. One layer and a fixed operator may have an exact risk too."""

    def __init__(self, solver: Solver) -> None:
        super().__init__(lambda trial: solver(trial.prompts, trial.query))
        self.solver = solver

    def scores(self, test: SystemTests) -> Iterator[Score]:
        if isinstance(self.solver, OneLayer | Fixed) and test.law.has_known_moments:
            risk = test.risk(self.solver)
            yield Score("floor_mse", None, ratio_of_means(risk.floor, risk.truth))
            yield Score("worst_floor_mse", None, _worst(risk.floor, risk.truth))
            name = "mse_in_basis" if test.is_sampled else "relative_mse"
            for length in test.lengths if test.law.is_gaussian else ():
                yield Score(name, length, ratio_of_means(risk.at(length), risk.truth))
                yield Score("worst_mse", length, _worst(risk.at(length), risk.truth))
            if test.reference:
                yield from test.reference.scores(self.solver, test.lengths)


def _worst(errors: np.ndarray, truth: np.ndarray) -> Estimate:
    """A map of 0 has no relative error."""
    return greatest_of(errors[truth > 0] / truth[truth > 0])


def break_even(test: SystemTests, layer: OneLayer, mean: Fixed) -> Iterator[Score]:
    """The least m at which the layer's exact risk is below that of the mean, if there is any."""
    ours = test.risk(layer)
    if not test.is_sampled and np.mean(margin := test.risk(mean).floor - ours.floor) > 0:
        length, stderr = ratio_of_means(ours.variance, margin)
        yield Score("break_even_length", None, Estimate(float(np.floor(length) + 1), stderr))


def excess_risk(layer: OneLayer, best: OneLayer, test: SystemTests, length: int) -> Estimate:
    """The exact risk on prompts of this length, less that of the population minimiser."""
    ours, least = test.risk(layer), test.risk(best)
    return ratio_of_means(ours.at(length) - least.at(length), ours.truth)
