"""Ten times the usual work. The peer is ten times the usual time, so a ratio of 1 is linear."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.timing import Row, best_times, timed_with_memory
from iclops.common.settings import Mix
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.evaluation import Method, evaluate
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.one_layer.layer import OneLayer

FAMILY = Systems.resolve({"family": "rotated"})
WHITENING = Whitening.of(FAMILY, Covariates.resolve({}))


def _operators(count: int) -> np.ndarray:
    return np.linalg.inv(FAMILY.sample(np.random.default_rng(0), count))


def _fit(tasks: int = 20_000, length: int = 2000) -> object:
    return fit_one_layer(
        _operators(tasks), WHITENING, SystemTraining(prompt_length=Mix(mix=(length,))), 0
    )


def _score(tasks: int) -> object:
    methods = [Method("oracle", OneLayer.oracle(WHITENING))]
    return list(evaluate(methods, _operators(tasks), WHITENING, (1000, 4000, 16000), 0))


def tenfold(case: str, usual: tuple[float, float], larger: tuple[float, float]) -> Row:
    note = f"{usual[0]:.3g} s and {usual[1]:.0f} MB at the usual size"
    return Row(case, "10 × the usual", larger[0], 10 * usual[0], larger[1], note)


def _measure(case: str, work: Callable[[int], object]) -> Row:
    calls = partial(work, 1), partial(work, 10)
    peaks = [timed_with_memory(call)[1] for call in calls]
    return tenfold(case, *zip(best_times(*calls), peaks, strict=True))


def run() -> Iterator[Row]:
    yield _measure("10 × test size", lambda factor: _score(1000 * factor))
    yield _measure("10 × n", lambda factor: _fit(length=2000 * factor))
    yield _measure("10 × N", lambda factor: _fit(tasks=20_000 * factor))
