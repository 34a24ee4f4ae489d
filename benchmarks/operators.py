"""Trajectories of conservation laws beside the same scheme in NumPy, and a step of a rollout."""

import math
import time
from collections.abc import Iterator

import numpy as np
import torch
from scipy.linalg import solve_banded
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, beside, timed, timed_with_memory
from iclops.core.memory import peak_mb
from iclops.operators.equations.conservation import SCORED_STEP, draw_starts
from iclops.operators.equations.fluxes import flux_of
from iclops.operators.equations.icon import solve_between_ends
from iclops.operators.equations.weno import advance
from iclops.operators.families.conservation_law import ConservationLaw
from iclops.operators.models.transformer import Transformer
from iclops.operators.predicting import NetworkPredictor
from iclops.operators.settings import OperatorTraining
from iclops.operators.views import averaged

_FLUX = flux_of("cubic", np.array([0.4, -0.3, 0.5]))


def face(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, e: np.ndarray) -> np.ndarray:
    guesses = 2 * a - 7 * b + 11 * c, -b + 5 * c + 2 * d, 2 * c + 5 * d - e
    bends = a - 2 * b + c, b - 2 * c + d, c - 2 * d + e
    slopes = a - 4 * b + 3 * c, b - d, 3 * c - 4 * d + e
    w0, w1, w2 = (
        share / (1e-6 + 13 / 12 * bend**2 + slope**2 / 4) ** 2
        for share, bend, slope in zip((0.1, 0.6, 0.3), bends, slopes, strict=True)
    )
    return (w0 * guesses[0] + w1 * guesses[1] + w2 * guesses[2]) / (6 * (w0 + w1 + w2))


def in_numpy(u: np.ndarray, steps: int) -> np.ndarray:
    def rate(u: np.ndarray) -> np.ndarray:
        flux, damping = ((0.4 * u - 0.3) * u + 0.5) * u, _FLUX.speed * u
        right, left = (flux + damping) / 2, (flux - damping) / 2
        flow = face(*(np.roll(right, k, 1) for k in (2, 1, 0, -1, -2)))
        flow += face(*(np.roll(left, k, 1) for k in (-3, -2, -1, 0, 1)))
        return (np.roll(flow, 1, 1) - flow) * u.shape[1] * SCORED_STEP

    for _ in range(steps):
        k2 = rate(u + (k1 := rate(u)) / 2)
        k4 = rate(u + (k3 := rate(u + k2 / 2)))
        u = u + (k1 + 2 * k2 + 2 * k3 + k4) / 6
    return u


def _boundary_problems(rng: np.random.Generator) -> Row:
    """ICON's linear reaction problems u″ = reaction · u + source, with u = 0 at both ends."""
    (reaction, source), ends = rng.uniform(1, 2, (2, 5000, 101)), np.zeros((5000, 1))

    def ours() -> np.ndarray:
        return solve_between_ends(reaction, source, ends, ends)[:, 1:-1]

    def one_by_one() -> np.ndarray:
        beside_diagonal = np.ones(99)
        return np.array([
            solve_banded((1, 1), [beside_diagonal, -2 - k / 100**2, beside_diagonal], f / 100**2)
            for k, f in zip(reaction[:, 1:-1], source[:, 1:-1], strict=True)
        ])  # fmt: skip

    np.testing.assert_allclose(ours(), one_by_one(), atol=1e-12)
    return beside("operators: 5,000 of ICON's problems", "SciPy", ours, one_by_one)


def run() -> Iterator[Row]:
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    starts = draw_starts(rng, 200, 100).astype(np.float32)

    def ours() -> np.ndarray:
        return advance(starts, *_FLUX, 50 * SCORED_STEP, SCORED_STEP)

    np.testing.assert_allclose(ours(), in_numpy(starts, 50), atol=1e-3)
    yield beside("operators: solver", "NumPy", ours, lambda: in_numpy(starts, 50))
    yield _boundary_problems(rng)

    family, settings = ConservationLaw(family="conservation_law"), OperatorTraining()
    with threadpool_limits(1):
        started = time.perf_counter()
        tasks = family.tasks("train", 0, settings.tasks, settings.pairs)
        seconds = time.perf_counter() - started
        yield Row("operators: 20,000 trajectories", "", seconds, math.nan, peak_mb())

        network = Transformer(architecture="transformer").build(family.layout).eval()
        predict = averaged(NetworkPredictor(network, family.layout), family._symmetries)
        prompt = tasks.batch(family.layout, np.array([[0]]), np.arange(6)[None], 5)
        seconds, peak = timed_with_memory(lambda: predict(prompt))
        solver = timed(lambda: advance(prompt.query[0], *_FLUX, family.interval, SCORED_STEP))
        yield Row("operators: a rollout's step", "the solver, told the flux", seconds, solver, peak)
