"""Score solvers: exactly where the risk has a closed form, and on shared sampled prompts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from iclops.core.scores import LARGEST, Estimate, Score, greatest_of, mean_of, ratio_of_means
from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.one_layer.layer import OneLayer, Risk
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.prompts import Prompts, standard_rows
from iclops.systems.solvers import Fixed, Predictor

QUERIES = 4
_BLOCK = 2**18

_Doubt = tuple[np.ndarray, bool]
"""A learned prior's error bounds on one prompt, and whether it warns of that prompt."""


@dataclass(frozen=True)
class Method:
    name: str
    predict: Predictor
    model: int | None = None
    below: float = np.inf
    """It is scored only on prompts shorter than this."""

    def score(
        self, metric: str, length: int | None, errors: np.ndarray, truth: np.ndarray
    ) -> Score:
        return Score(self.name, metric, length, ratio_of_means(errors, truth), model=self.model)

    def mean(self, metric: str, length: int, values: np.ndarray) -> Score:
        """Of values with a row for each task."""
        return Score(self.name, metric, length, mean_of(values.mean(axis=1)), model=self.model)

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
    risks = {
        index: _risk(method.predict, operators, whitening)
        for index, method in enumerate(methods)
        if isinstance(method.predict, OneLayer | Fixed)
    }
    no_prompt = {methods[i].model: r for i, r in risks.items() if methods[i].name == "no_prompt"}
    for index, risk in risks.items():
        method = methods[index]
        yield method.score("floor_mse", None, risk.floor, risk.truth)
        yield method.worst("worst_floor_mse", None, risk.floor, risk.truth)
        for length in lengths:
            yield method.score("relative_mse", length, risk.at(length), risk.truth)
            yield method.worst("worst_mse", length, risk.at(length), risk.truth)
        if method.name == "transformer" and no_prompt:
            yield from _break_even(method, risk, no_prompt.get(None) or no_prompt[method.model])
    floors = {index: risk.floor.mean() / risk.truth.mean() for index, risk in risks.items()}
    for length in lengths:
        rng = stream(seed, f"{scored_on} prompts", length)
        yield from _sampled(methods, floors, operators, whitening, length, rng)


def _risk(model: OneLayer | Fixed, operators: np.ndarray, whitening: Whitening) -> Risk:
    """In blocks, since the formula holds several copies of the tasks."""
    parts = [model.risk(tasks, whitening) for tasks in _blocks(operators)]
    return Risk(*map(np.concatenate, zip(*parts, strict=True)))


def _blocks(operators: np.ndarray) -> list[np.ndarray]:
    step = max(1, _BLOCK // operators[0].size)
    return np.split(operators, range(step, len(operators), step))


def _sampled(
    methods: list[Method],
    floors: dict[int, float],
    operators: np.ndarray,
    whitening: Whitening,
    length: int,
    rng: np.random.Generator,
) -> Iterator[Score]:
    """One prompt and a few queries a task. Every shift gets the same random numbers."""
    scored = {index: method for index, method in enumerate(methods) if length < method.below}
    squares: dict[int | None, list[np.ndarray]] = defaultdict(list)
    doubts: dict[int, list[_Doubt]] = defaultdict(list)
    for tasks in _blocks(operators):
        rows = standard_rows(rng, len(tasks), whitening, length)
        prompts = Prompts.from_rows(rows, tasks, whitening, length)
        query = rng.standard_normal((len(tasks), QUERIES, whitening.dim)) @ whitening.root.T
        solution = query @ tasks.mT
        squares[None].append(whitening.squared_norms(solution))
        for index, method in scored.items():
            if isinstance(method.predict, PriorSolver) and method.name == "transformer":
                answer = _doubted(method.predict, prompts, query, doubts[index])
            else:
                answer = method.predict(prompts, query)
            with np.errstate(all="ignore"):
                errors = whitening.squared_norms(answer - solution)
            squares[index].append(np.where(errors < LARGEST**2 * squares[None][-1], errors, np.inf))
    truth = np.concatenate(squares[None])
    for index, method in scored.items():
        errors = np.concatenate(squares[index])
        relative, squared = sampled_scores(method, length, errors, truth)
        yield relative
        if index not in floors:
            yield squared
        elif isinstance(method.predict, OneLayer):
            yield squared._replace(metric="sampled_mse")
            above = errors.mean(axis=1) - floors[index] * truth.mean(axis=1)
            yield method.score("prompt_mse", length, above, truth.mean(axis=1))
        # Where clean pairs fix G, the error is rounding alone, and the prior has no say.
        if doubts[index] and (length < whitening.dim or whitening.noise):
            bounds, warned = map(np.array, zip(*doubts[index], strict=True))
            yield method.mean("coverage", length, np.sqrt(errors / truth) <= bounds)
            yield method.mean("error_bound", length, bounds)
            yield method.mean("warned", length, warned[:, None])


def sampled_scores(
    method: Method, length: int, errors: np.ndarray, truth: np.ndarray
) -> tuple[Score, Score]:
    """`relative_error` and `relative_mse`, from squared norms of shape (tasks, queries)."""
    return (
        method.mean("relative_error", length, np.sqrt(errors / truth)),
        method.score("relative_mse", length, errors.mean(axis=1), truth.mean(axis=1)),
    )


def _doubted(
    solver: PriorSolver, prompts: Prompts, query: np.ndarray, doubts: list[_Doubt]
) -> np.ndarray:
    """The answers. What the model says of each prompt is added to `doubts`."""
    answers = []
    for belief, rows in zip(solver.given(prompts), query, strict=True):
        answers.append(rows @ belief.operator.T)
        doubts.append((solver.errors(belief, rows).bound, solver.cannot_explain(belief)))
    return np.array(answers)


def _break_even(method: Method, ours: Risk, theirs: Risk) -> Iterator[Score]:
    """The least m at which one layer's exact risk is below that of `no_prompt`, if there is any."""
    if np.mean(margin := theirs.floor - ours.floor) > 0:
        length, stderr = ratio_of_means(ours.variance, margin)
        estimate = Estimate(float(np.floor(length) + 1), stderr)
        yield Score(method.name, "break_even_length", None, estimate, model=method.model)


def excess_score(
    method: Method, least: Risk, operators: np.ndarray, whitening: Whitening, length: int
) -> Score:
    """The exact risk at the training length, over the `least`: the population minimiser's."""
    assert isinstance(method.predict, OneLayer)
    ours = _risk(method.predict, operators, whitening)
    return method.score("excess_mse", None, ours.at(length) - least.at(length), ours.truth)
