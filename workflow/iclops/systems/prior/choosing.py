"""Score a learned prior on prompts whose pairs it has chosen itself."""

from collections.abc import Iterator

import numpy as np

from iclops.core.scores import Score
from iclops.systems.covariance import Whitening
from iclops.systems.evaluation import QUERIES, Method, sampled_scores
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.solver import PriorSolver


def chosen_scores(
    method: Method,
    operators: np.ndarray,
    whitening: Whitening,
    lengths: list[int],
    candidates: int,
    rng: np.random.Generator,
) -> Iterator[Score]:
    """The first pair is random. Each later one is the best of some random right-hand sides."""
    solver = method.predict
    assert isinstance(solver, PriorSolver)

    def draw(count: int) -> np.ndarray:
        return rng.standard_normal((count, whitening.dim)) @ whitening.root.T

    errors, truths = [], []
    for operator in operators:
        query, x = draw(QUERIES), draw(1)[0]
        inputs, outputs, found = [], [], {}
        for length in range(1, max(lengths) + 1):
            inputs.append(x)
            outputs.append(operator @ x + whitening.noise * rng.standard_normal(whitening.dim))
            pairs = Pairs.of(np.array(inputs), np.array(outputs), length, solver.whitening.root)
            belief = solver.condition(pairs)
            found[length] = whitening.squared_norms(query @ (belief.operator - operator).T)
            if length < max(lengths):
                offered = draw(candidates)
                x = offered[solver.most_informative(belief, offered)]
        errors.append(found)
        truths.append(whitening.squared_norms(query @ operator.T))
    for length in lengths:
        at_length = np.array([found[length] for found in errors])
        yield from sampled_scores(method, length, at_length, np.array(truths))
