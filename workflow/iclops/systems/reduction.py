"""What a basis of eigenfunctions loses, against the solution on the whole mesh."""

from collections.abc import Iterator

import numpy as np

from iclops.core.scores import Score, mean_of
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.pde.solvers import MOST_FACTORISED, solve
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.evaluation import Method
from iclops.systems.families._pde import Pde
from iclops.systems.prompts import Prompts, standard_rows

_TASKS, _TASKS_IF_LARGE, _SOURCES = 16, 4, 2


def reduction_scores(
    methods: list[Method],
    family: Pde,
    covariates: Covariates,
    draws: Arrays,
    operators: np.ndarray,
    lengths: tuple[int, ...],
    seed: int,
) -> Iterator[Score]:
    """`basis_error` of the exact solution in the basis, and `full_error` of each method."""
    space, whitening = family.built, Whitening.of(family, covariates)
    modes = space.modes
    assert modes is not None
    full, rng = space.unreduced(), stream(seed, f"{family.scored_on} full solutions")
    operators = operators[: _TASKS if full.size <= MOST_FACTORISED else _TASKS_IF_LARGE]
    draws = {key: each[: len(operators)] for key, each in draws.items()}
    loads = covariates.whole_loads(family, rng, len(operators) * _SOURCES)
    loads = loads.T.reshape(len(operators), _SOURCES, -1)
    pairs = zip(family.full_matrices(full, draws), loads, strict=True)
    truth = np.array([solve(full, matrix, each.T).T for matrix, each in pairs])

    def norms(functions: np.ndarray) -> np.ndarray:
        return np.sqrt([np.sum(each * (each @ space.full_gram), axis=1) for each in functions])

    def errors(answers: np.ndarray) -> np.ndarray:
        return norms(answers @ modes.T - truth) / sizes

    sizes, query = norms(truth), loads @ modes
    yield Score("transformer", "basis_error", None, mean_of(errors(query @ operators.mT).mean(1)))
    for length in lengths:
        rows = standard_rows(rng, len(operators), whitening, length)
        prompts = Prompts.from_rows(rows, operators, whitening, length)
        for method in methods:
            yield method.mean("full_error", length, errors(method.predict(prompts, query)))
