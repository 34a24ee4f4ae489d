"""Fit a learned prior. Validation tasks choose its side and rank, and calibrate its bounds."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from iclops.core.arrays import invert
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.family import Systems, task_stream
from iclops.systems.model import SystemTraining
from iclops.systems.prior.learning import learn, stacked, with_remainder
from iclops.systems.prior.posterior import Belief, Posterior
from iclops.systems.prior.prior import Prior
from iclops.systems.prior.solver import Calibration, PriorSolver
from iclops.systems.prompts import Prompts, draw_moments
from iclops.training.settings import training_count

log = logging.getLogger(__name__)

_QUERIES = 16
_MOST_PROMPTS, _LEAST_PROMPTS = 400, 24
_CALIBRATION_FLOPS = 1e12
"""What calibration may spend. Large systems get fewer prompts for it."""
_NO_WORSE = 1.02
"""A smaller rank is taken if its validation error is within this factor."""
_SPARE_ENTRIES, _SPARE_RANK = 2**21, 64


def fit_prior(
    tasks: Systems, whitening: Whitening, settings: SystemTraining, seed: int
) -> tuple[PriorSolver, dict[str, float]]:
    """The model, and the metrics that describe its training."""
    count = min(settings.tasks, tasks.distinct_training_tasks() or settings.tasks)
    held = count - training_count(count, settings.validation, "different tasks")
    held = min(held, _MOST_PROMPTS, max(_LEAST_PROMPTS, 2**24 // tasks.size**2))

    def matrices(start: int, inverted: bool) -> Iterator[np.ndarray]:
        before = 0
        for block in tasks._blocks(task_stream("train", seed), count, test=False):
            if len(wanted := block[max(0, start - before) :]):
                yield invert(wanted, tasks.family, max(start, before)) if inverted else wanted
            before += len(block)

    validation = np.fromiter(
        chain.from_iterable(matrices(0, True)), (float, (tasks.size,) * 2), held
    )
    sides = []
    for on_matrix in (True, False):
        stack = stacked(matrices(held, inverted=not on_matrix))
        prior = learn(stack, on_matrix, validation, whitening, stream(seed, "components"))
        read = stack.entries.shape[2]
        del stack
        lengths = settings.prompt_length.mix
        sides.append((*_best_rank(prior, validation, whitening, lengths, seed), read))
    error, prior, read = min(sides, key=lambda side: side[0])
    spare = None
    if prior.on_matrix:
        spare = sides[1][1].cut_to(min(_SPARE_RANK, _SPARE_ENTRIES // sides[1][1].mean.size))
        spare = with_remainder(spare, validation, whitening, stream(seed, "remainder"))
    del sides
    solver = PriorSolver(whitening, prior, Calibration.guessed())
    calibration = _calibrated(solver, validation, seed)
    return replace(solver, calibration=calibration, spare=spare), {
        "prior_on_matrix": float(prior.on_matrix),
        "prior_rank": prior.rank,
        "prior_tasks": read,
        "validation_tasks": held,
        "validation_error": error,
    }


def _best_rank(
    prior: Prior, operators: np.ndarray, whitening: Whitening, lengths: tuple[int, ...], seed: int
) -> tuple[float, Prior]:
    """Halve the rank while the validation error stays as low. Returns that error too."""
    # Every setting gets the same prompts, so far fewer tell them apart than calibrate one.
    count = min(64, max(4, 2**20 // whitening.dim**2))
    lengths = tuple(m if whitening.noise else min(m, max(1, whitening.dim - 1)) for m in lengths)
    tried: list[tuple[float, Prior]] = []
    while True:
        prior = with_remainder(prior, operators, whitening, stream(seed, "remainder"))
        solver = PriorSolver(whitening, prior, Calibration.guessed())
        means = [
            np.mean([errors for *_, errors in _trials(solver, operators, length, count, seed)])
            for length in dict.fromkeys(lengths)
        ]
        error = float(np.exp(np.log(np.maximum(means, 1e-12)).mean()))
        log.info("on %s, rank %d: %.3g", "A" if prior.on_matrix else "G", prior.rank, error)
        if tried and not error <= _NO_WORSE * min(each for each, _ in tried):
            return tried[-1]
        tried.append((error, prior))
        if not prior.rank:
            return tried[-1]
        prior = prior.cut_to(prior.rank // 2)


def _trials(
    solver: PriorSolver, operators: np.ndarray, length: int, count: int, seed: int
) -> Iterator[tuple[Belief, np.ndarray, np.ndarray]]:
    """For each of some validation prompts: the posterior, queries, and their relative errors."""
    whitening, rng = solver.whitening, stream(seed, "calibration prompts", length)
    for number in range(count):
        operator = operators[number % len(operators)]
        rows, (query,) = draw_moments(rng, operator[None], whitening, length, _QUERIES)
        (belief,) = solver.given(Prompts.from_rows(rows, operator, whitening, length))
        truth = (query := query @ whitening.root.T) @ operator.T
        errors = whitening.squared_norms(query @ belief.operator.T - truth)
        yield belief, query, np.sqrt(errors / whitening.squared_norms(truth))


def _calibrated(solver: PriorSolver, operators: np.ndarray, seed: int) -> Calibration:
    """Split conformal calibration: quantiles of the true error over the posterior's estimate."""
    rows = []
    lengths = _calibration_lengths(solver.whitening)
    for length in lengths:
        affordable = _CALIBRATION_FLOPS / len(lengths) // _flops(solver.prior, length)
        count = int(np.clip(affordable, _LEAST_PROMPTS, _MOST_PROMPTS))
        ratios, surprises = [], []
        for belief, query, errors in _trials(solver, operators, length, count, seed):
            if isinstance(belief, Posterior):
                sizes = solver.whitening.squared_norms(query @ belief.operator.T)
                ratios.append(errors / np.sqrt(belief.variances(query) / sizes))
                surprises.append(belief.regression.surprise())
        if ratios:
            quantiles = np.quantile(ratios, [0.5, 0.9]).clip(1e-3)
            usual = np.exp(np.log(surprises).mean())
            rows.append([length, *quantiles, _most_surprise(surprises, len(operators)), usual])
            log.info("calibrated on %d prompts of %d pairs", count, length)
    return Calibration(*np.array(rows).T) if rows else Calibration.guessed()


def _most_surprise(surprises: list[float], tasks: int) -> float:
    """Four standard deviations up, on a logarithmic scale. Few tasks understate that spread."""
    logarithms = np.log(surprises)
    return max(np.exp(logarithms.mean() + 4 * logarithms.std()), *surprises, 1.4 + 4 / tasks)


def _calibration_lengths(whitening: Whitening) -> list[int]:
    """Up to the length at which clean pairs fix G, and far beyond it for noisy ones."""
    dim = whitening.dim
    short = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96] if dim <= 128 else [1, 2, 4, 16, 128]
    lengths = [length for length in short if length < dim - 1] + [max(1, dim - 1)] * (dim <= 256)
    long = [2 * dim, 16 * dim, *[1000 * dim] * whitening.is_gaussian]  # samples would be slow
    return lengths + (long if whitening.noise else [])


def _flops(prior: Prior, length: int) -> float:
    """Of one posterior."""
    dim, width, rank = prior.components.shape
    regression = dim * min(length, width) * rank * (rank + 2 * width) + 12 * rank**3
    return regression + 200 * dim * width * rank + 8 * dim**3
