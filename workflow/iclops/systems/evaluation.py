"""Score solvers: exactly where the risk has a closed form, and on shared sampled prompts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from iclops.common.scores import Score, greatest_of, mean_of, ratio_of_means
from iclops.common.streams import stream
from iclops.systems.baselines import Predictor
from iclops.systems.covariance import Whitening
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prompts import Prompts, standard_rows

_QUERIES = 4
_BLOCK = 2**18


@dataclass(frozen=True)
class Method:
    name: str
    predict: Predictor
    model: int | None = None

    def score(
        self, metric: str, length: int | None, errors: np.ndarray, truth: np.ndarray
    ) -> Score:
        return Score(self.name, metric, length, ratio_of_means(errors, truth), model=self.model)

    def worst(
        self, metric: str, length: int | None, errors: np.ndarray, truth: np.ndarray
    ) -> Score:
        return Score(self.name, metric, length, greatest_of(errors / truth), model=self.model)


def evaluate(
    methods: list[Method],
    operators: np.ndarray,
    whitening: Whitening,
    lengths: tuple[int, ...],
    seed: int,
    scored_on: str = "test",
) -> Iterator[Score]:
    floors = {}
    for index, method in enumerate(methods):
        if isinstance(method.predict, OneLayer):
            risk = method.predict.risk(operators, whitening)
            floors[index] = risk.floor.mean() / risk.truth.mean()
            yield method.score("floor_mse", None, risk.floor, risk.truth)
            yield method.worst("worst_floor_mse", None, risk.floor, risk.truth)
            for length in lengths:
                yield method.score("relative_mse", length, risk.at(length), risk.truth)
                yield method.worst("worst_mse", length, risk.at(length), risk.truth)
    for length in lengths:
        rng = stream(seed, f"{scored_on} prompts", length)
        yield from _sampled(methods, floors, operators, whitening, length, rng)


def _sampled(
    methods: list[Method],
    floors: dict[int, float],
    operators: np.ndarray,
    whitening: Whitening,
    length: int,
    rng: np.random.Generator,
) -> Iterator[Score]:
    """One prompt and a few queries a task. Every shift gets the same random numbers."""
    step = max(1, _BLOCK // whitening.dim**2)
    squares: dict[int | None, list[np.ndarray]] = defaultdict(list)
    for tasks in np.split(operators, range(step, len(operators), step)):
        rows = standard_rows(rng, len(tasks), whitening, length)
        prompts = Prompts.from_rows(rows, tasks, whitening, length)
        query = rng.standard_normal((len(tasks), _QUERIES, whitening.dim)) @ whitening.root.T
        solution = query @ tasks.mT
        squares[None].append(((solution @ whitening.weight.T) ** 2).sum(-1))
        for index, method in enumerate(methods):
            error = method.predict(prompts, query) - solution
            squares[index].append(((error @ whitening.weight.T) ** 2).sum(-1))
    truth = np.concatenate(squares[None])
    for index, method in enumerate(methods):
        errors = np.concatenate(squares[index])
        relative = mean_of(np.sqrt(errors / truth).mean(axis=1))
        yield Score(method.name, "relative_error", length, relative, model=method.model)
        mean_errors, mean_truth = errors.mean(axis=1), truth.mean(axis=1)
        if index in floors:
            yield method.score("sampled_mse", length, mean_errors, mean_truth)
            above = mean_errors - floors[index] * mean_truth
            yield method.score("prompt_mse", length, above, mean_truth)
        else:
            yield method.score("relative_mse", length, mean_errors, mean_truth)


def excess_score(
    method: Method, best: OneLayer, operators: np.ndarray, whitening: Whitening, length: int
) -> Score:
    """The exact risk at the training length, over that of the population's minimiser."""
    assert isinstance(method.predict, OneLayer)
    ours, least = (model.risk(operators, whitening) for model in (method.predict, best))
    return method.score("excess_mse", None, ours.at(length) - least.at(length), ours.truth)
