"""Figure 4's fit at N = 20,000 and n = 2,000, to the same loss on the same moments."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from benchmarks.timing import Row, timed, timed_with_memory
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.one_layer.fitting import fit_to_prompts
from iclops.systems.one_layer.loss import TrainingPrompts

RATES = (1e-3, 1e-2, 1e-1)
CAP = 110  # Adam's time for each rate, in multiples of ours
SAME_LOSS, NEAR_LOSS = 1.001, 1.05  # in multiples of our converged loss


def run() -> Iterator[Row]:
    family = Systems.resolve({"family": "elliptic"})
    whitening = Whitening.of(family, Covariates.resolve({}))
    operators = np.linalg.inv(family.sample(np.random.default_rng(0), 20_000)).astype(np.float32)
    data = TrainingPrompts.draw(operators, whitening, (2000,), seed=0)
    del operators

    def ours(steps: int = 2000) -> np.ndarray:
        return fit_to_prompts(data, whitening, SystemTraining(steps=steps), seed=0).history

    history, converged = ours(), timed(ours)
    goals = {share: share * history[-1] for share in (SAME_LOSS, NEAR_LOSS)}
    fits = [partial(ours, int(np.argmax(history <= goal))) for goal in goals.values()]
    times = [timed_with_memory(fit) for fit in fits]
    runs = {
        rate: _adam(data, whitening, rate, goals[SAME_LOSS], CAP * times[0][0]) for rate in RATES
    }
    for (share, goal), (seconds, peak) in zip(goals.items(), times, strict=True):
        loss, elapsed, rate = min((*_arrival(trace, goal), rate) for rate, trace in runs.items())
        note = f"to {share - 1:.1%} above the loss that ours converges to in {converged:.2g} s"
        note += f"; best rate {rate:g}"
        if loss > goal:
            note += f"; capped {loss / history[-1] - 1:.2%} above it, so a lower bound"
        yield Row("training", "torch.optim.Adam", seconds, elapsed, peak, note)


def _arrival(trace: list[tuple[float, float]], goal: float) -> tuple[float, float]:
    """The goal and the time that it took or, short of that, the least loss and the whole time."""
    reached = ((goal, elapsed) for loss, elapsed in trace if loss <= goal)
    return next(reached, (min(trace)[0], trace[-1][1]))


def _adam(
    data: TrainingPrompts, whitening: Whitening, rate: float, goal: float, cap: float
) -> list[tuple[float, float]]:
    """The loss and the time at each step, from (I, I), the paper's start."""
    unweight = np.linalg.inv(whitening.weight)
    unbalance = (unweight @ np.linalg.inv(data.balance)).astype(np.float32)
    moments, queries = torch.tensor(unbalance @ data.moments), torch.tensor(data.queries)
    labels, weight = torch.tensor(data.labels), torch.tensor(whitening.weight).float()
    p, q = (torch.eye(whitening.dim, requires_grad=True) for _ in range(2))
    optimiser, trace = torch.optim.Adam([p, q], rate), list[tuple[float, float]]()
    started = time.perf_counter()
    while not trace or (trace[-1][0] > goal and trace[-1][1] < cap):
        optimiser.zero_grad()
        attended = ((queries @ q.T)[:, None] @ moments.mT)[:, 0]
        loss = (attended @ (weight @ p).T - labels).square().sum() / data.total
        loss.backward()
        optimiser.step()
        trace.append((loss.item(), time.perf_counter() - started))
    return trace
