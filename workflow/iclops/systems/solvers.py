"""Classical solvers that see the same prompts as the models."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from iclops.core.scores import own_answer
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.family import Systems, task_stream
from iclops.systems.model import Solver
from iclops.systems.one_layer.layer import Risk, squared_norms
from iclops.systems.prompts import Prompts, draw_moments

_MEAN_ENTRIES = 2**24
"""The mean G is taken over the training tasks, or as many as have this many entries in all."""
_LEAST_FOR_MEAN = 64


def least_squares(prompts: Prompts, query: np.ndarray) -> np.ndarray:
    """The fit is exact on at least d noiseless pairs, and has the least norm on fewer."""
    inputs = prompts.inputs
    if inputs.shape[1] == inputs.shape[2] and not prompts.explicit:  # samples may be dependent
        return np.linalg.solve(inputs.mT, query.mT).mT @ prompts.outputs
    rounding = max(inputs.shape[1:]) * np.finfo(inputs.dtype).eps
    return query @ np.linalg.pinv(inputs, rtol=rounding) @ prompts.outputs


def ridge(prompts: Prompts, query: np.ndarray, penalty: float) -> np.ndarray:
    covariance = prompts.inputs.mT @ prompts.inputs + penalty * np.eye(query.shape[-1])
    return np.linalg.solve(covariance, query.mT).mT @ prompts.inputs.mT @ prompts.outputs


@dataclass(frozen=True, eq=False)
class Fixed:
    """One solution operator for every prompt."""

    operator: np.ndarray

    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        return query @ self.operator.T

    def risk(self, operators: np.ndarray, whitening: Whitening) -> Risk:
        truth = whitening.whitened(operators)
        floor = squared_norms(truth - whitening.whitened(self.operator))
        return Risk(floor, np.zeros(len(floor)), squared_norms(truth))

    def corrected_by(self, fit: Solver) -> Solver:
        """Add the fit to what this operator leaves of the prompt's outputs."""

        def predict(prompts: Prompts, query: np.ndarray) -> np.ndarray:
            left = replace(prompts, outputs=prompts.outputs - prompts.inputs @ self.operator.T)
            return self(prompts, query) + fit(left, query)

        return predict


def no_prompt(tasks: Systems, count: int, seed: int) -> Fixed:
    """The training tasks' mean G. Of all that ignore the prompt, it has the least squared error."""
    count = min(count, max(_LEAST_FOR_MEAN, _MEAN_ENTRIES // tasks.size**2))
    blocks = tasks._blocks(task_stream("train", seed), count, test=False)
    return Fixed(np.sum([tasks._operators(b).sum(axis=0) for b in blocks], axis=0) / count)


def tuned_ridge(operators: np.ndarray, whitening: Whitening, seed: int) -> Solver:
    """Ridge regression, at the penalty that does best on these training tasks at each length."""
    penalty = cache(partial(_best_penalty, operators, whitening, seed))
    return lambda prompts, query: ridge(prompts, query, penalty(prompts.length))


def _best_penalty(operators: np.ndarray, whitening: Whitening, seed: int, length: int) -> float:
    rng = stream(seed, "ridge", length)
    rows, _ = draw_moments(rng, operators, whitening, length)
    prompts = Prompts.from_rows(rows, operators, whitening, length)
    mixing, strengths, axes = np.linalg.svd(prompts.inputs, full_matrices=False)
    # A whitened estimate is Σⱼ gainⱼ · leftⱼ rightⱼᵀ, so its error is quadratic in the gains.
    left, right = mixing.mT @ prompts.outputs @ whitening.weight.T, axes @ whitening.root
    square = (left @ left.mT) * (right @ right.mT)
    cross = np.sum(left @ whitening.whitened(operators) * right, axis=2)

    def error(penalty: float) -> float:
        gains = strengths / (strengths**2 + penalty)
        return np.sum(gains * ((square @ gains[..., None])[..., 0] - 2 * cross))

    mean_variance = np.sum(strengths**2) / (len(operators) * whitening.dim)
    return min(mean_variance * np.logspace(-9, 9, 109), key=error)


def on_samples(name: str, function: Callable[..., np.ndarray], seed: int) -> Solver:
    """A user's `function(inputs, outputs, query)`, given explicit prompts with our moments."""

    def predict(prompts: Prompts, query: np.ndarray) -> np.ndarray:
        rng = stream(seed, "explicit prompts", prompts.length)
        predicted = np.empty((*query.shape[:2], prompts.outputs.shape[2]))
        for task in range(len(query)):
            arguments = *prompts.samples(task, rng), query[task]
            predicted[task] = own_answer(name, function, arguments, predicted.shape[1:])
        return predicted

    return predict
