"""Classical solvers that see the same prompts as the models."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts, standard_rows

Predictor = Callable[[Prompts, np.ndarray], np.ndarray]
"""(prompts, queries of shape (tasks, queries, d)) → predictions of the same shape."""


def least_squares(prompts: Prompts, query: np.ndarray) -> np.ndarray:
    """The fit is exact on at least d noiseless pairs, and has the least norm on fewer."""
    inputs = prompts.inputs
    if inputs.shape[1] == inputs.shape[2]:
        return np.linalg.solve(inputs.mT, query.mT).mT @ prompts.outputs
    return query @ np.linalg.pinv(inputs) @ prompts.outputs


def ridge(prompts: Prompts, query: np.ndarray, penalty: float) -> np.ndarray:
    covariance = prompts.inputs.mT @ prompts.inputs + penalty * np.eye(query.shape[-1])
    return np.linalg.solve(covariance, query.mT).mT @ prompts.inputs.mT @ prompts.outputs


def tuned_ridge(operators: np.ndarray, whitening: Whitening, seed: int) -> Predictor:
    """Ridge regression, at the penalty that does best on these training tasks at each length."""
    penalty = cache(partial(_best_penalty, operators, whitening, seed))
    return lambda prompts, query: ridge(prompts, query, penalty(prompts.length))


def _best_penalty(operators: np.ndarray, whitening: Whitening, seed: int, length: int) -> float:
    rng = stream(seed, "ridge", length)
    rows = standard_rows(rng, len(operators), whitening, length)
    prompts = Prompts.from_rows(rows, operators, whitening, length)
    spectrum, axes = np.linalg.eigh(prompts.inputs.mT @ prompts.inputs)
    moments, truth = prompts.outputs.mT @ prompts.inputs @ axes, whitening.whitened(operators)

    def error(penalty: float) -> float:
        estimate = moments / (spectrum[:, None] + penalty) @ axes.mT
        return np.sum((whitening.whitened(estimate) - truth) ** 2)

    return min(spectrum.mean() * np.logspace(-9, 2, 67), key=error)


def on_samples(name: str, function: Callable[..., np.ndarray], seed: int) -> Predictor:
    """A user's `function(inputs, outputs, query)`, given explicit prompts with our moments."""

    def predict(prompts: Prompts, query: np.ndarray) -> np.ndarray:
        rng, predicted = stream(seed, "explicit prompts", prompts.length), np.empty_like(query)
        for task in range(len(query)):
            answer = np.asarray(function(*prompts.samples(task, rng), query[task].copy()))
            if answer.shape != query[task].shape or not np.isfinite(answer).all():
                raise IclopsError(
                    f"{name} must return finite values of shape {query[task].shape}, "
                    f"and returned shape {answer.shape}"
                )
            predicted[task] = answer
        return predicted

    return predict
