"""The learned prior on a square with 961 unknowns: its training, and a solve from 20 pairs."""

import time
from collections.abc import Iterator

import numpy as np
from scipy import linalg
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, beside
from iclops.core.memory import peak_mb
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.models.learned_prior import LearnedPrior
from iclops.systems.prior.fitting import fit_prior
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Belief
from iclops.systems.prior.prior import apply, unpack

PAIRS = 20
TASKS = {
    "family": "elliptic",
    "space": {"basis": "p1", "mesh": "square", "refine": 5},
    "diffusion": {"field": "lognormal", "scale": 0.1},
}


def run() -> Iterator[Row]:
    started, tasks = time.perf_counter(), Systems.resolve(TASKS)
    with threadpool_limits(1):  # as in a job
        whitening = Whitening.of(tasks, Covariates.resolve({"family": "smooth"}))
        defaults = LearnedPrior(architecture="learned_prior").training_defaults({})
        solver, _ = fit_prior(tasks, whitening, SystemTraining(**defaults), seed=0)
    yield Row("prior", "", time.perf_counter() - started, np.nan, peak_mb(), "training")

    rng, prior = np.random.default_rng(0), solver.prior
    loads = rng.standard_normal((PAIRS + 1, tasks.size)) @ whitening.root.T
    solutions = np.linalg.solve(tasks.sample(rng, 1)[0], loads.T).T
    x, y, query = loads[1:], solutions[1:], loads[:1]

    def conditioned() -> Belief:
        belief = solver.condition(Pairs.of(x, y, PAIRS, whitening.root))
        assert not solver.cannot_explain(belief)
        return belief

    def ours() -> np.ndarray:
        return conditioned().operator @ query[0]

    def plain() -> np.ndarray:
        """Least squares on the same components, with one equation for each entry of each pair."""
        features = apply(prior.components, prior.columns, y).reshape(-1, prior.rank)
        labels = x.T - unpack(prior.mean, prior.columns) @ y.T
        coefficients = linalg.lstsq(features, labels.ravel())[0]
        matrix = unpack(prior.mean + prior.components @ coefficients, prior.columns)
        return linalg.solve(matrix, query[0])

    for method in (ours, plain):
        squares = whitening.squared_norms(np.array([method() - solutions[0], solutions[0]]))
        assert squares[0] < 1e-8 * squares[1]
    yield beside("prior", "scipy.linalg.lstsq", ours, plain, "a solve")
    belief = conditioned()
    yield beside("prior", "the first solve", lambda: belief.operator @ query[0], ours, "a query")
    yield beside("prior", "the first solve", lambda: solver.errors(belief, query), ours, "a bound")
