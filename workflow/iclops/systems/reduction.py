"""What a basis of eigenfunctions loses, against the solution on the whole mesh."""

from collections.abc import Iterator, Sequence

import numpy as np

from iclops.core.scores import Estimate, Score, mean_of
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.pde.solvers import MOST_FACTORISED, solve
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.families._pde import Pde
from iclops.systems.model import Solver
from iclops.systems.prompts import Prompts, standard_rows

_TASKS, _TASKS_IF_LARGE, _SOURCES = 16, 4, 2


class WholeMesh:
    """A few test tasks, solved on the whole mesh for sources that need not lie in the basis."""

    def __init__(
        self,
        family: Pde,
        covariates: Covariates,
        draws: Arrays,
        operators: np.ndarray,
        lengths: Sequence[int],
        seed: int,
    ) -> None:
        self.space, whitening = family.built, Whitening.of(family, covariates)
        full, rng = self.space.unreduced(), stream(seed, f"{family.scored_on} full solutions")
        self.operators = operators[: _TASKS if full.size <= MOST_FACTORISED else _TASKS_IF_LARGE]
        count = len(self.operators)
        draws = {key: each[:count] for key, each in draws.items()}
        loads = covariates.whole_loads(family, rng, count * _SOURCES)
        loads = loads.T.reshape(count, _SOURCES, -1)
        pairs = zip(family.full_matrices(full, draws), loads, strict=True)
        self.truth = np.array([solve(full, matrix, each.T).T for matrix, each in pairs])
        self.sizes, self.query = self._norms(self.truth), loads @ self.space.modes
        self.prompts = [
            Prompts.from_rows(standard_rows(rng, count, whitening, m), self.operators, whitening, m)
            for m in lengths
        ]

    def basis_error(self) -> Score:
        """The error of the exact solution in the basis."""
        return Score("basis_error", None, self._error(self.query @ self.operators.mT))

    def scores(self, solver: Solver) -> Iterator[Score]:
        for prompts in self.prompts:
            yield Score("full_error", prompts.length, self._error(solver(prompts, self.query)))

    def _error(self, answers: np.ndarray) -> Estimate:
        assert self.space.modes is not None
        errors = self._norms(answers @ self.space.modes.T - self.truth) / self.sizes
        return mean_of(errors.mean(axis=1))

    def _norms(self, functions: np.ndarray) -> np.ndarray:
        return np.sqrt([np.sum(each * (each @ self.space.full_gram), axis=1) for each in functions])
