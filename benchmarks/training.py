"""Figure 4's fit at N = 20,000 and n = 2,000, to the same loss on the same moments."""

import time
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.timing import Row, timed_with_memory
from iclops.systems.covariance import Covariates, Frame
from iclops.systems.family import Systems
from iclops.systems.fitting import fit_training_set
from iclops.systems.model import SystemTraining
from iclops.systems.training_set import TrainingSet

RATES = (1e-3, 1e-2, 1e-1)
CAP_SECONDS = 40
SAME_LOSS = 1.001


def run() -> Iterator[Row]:
    family = Systems.resolve({"family": "elliptic"})
    frame = Frame.of(family, Covariates.resolve({}))
    operators = np.linalg.inv(family.sample(np.random.default_rng(0), 20_000)).astype(np.float32)
    data = TrainingSet.draw(operators, frame, (2000,), seed=0)
    del operators

    def ours(steps: int = 2000) -> np.ndarray:
        return fit_training_set(data, frame, SystemTraining(steps=steps), seed=0).history

    history = ours()
    goal = SAME_LOSS * history[-1]
    needed = int(np.argmax(history <= goal))
    seconds, peak = timed_with_memory(lambda: ours(needed))
    loss, elapsed, rate = min((*_adam(data, frame, rate, goal), rate) for rate in RATES)
    note = f"best rate {rate:g}"
    if loss > goal:
        note += f"; capped {100 * (loss / history[-1] - 1):.1f}% above our loss, so a lower bound"
    yield Row("training", "torch.optim.Adam", seconds, elapsed, peak, note)


def _adam(data: TrainingSet, frame: Frame, rate: float, goal: float) -> tuple[float, float]:
    """From (I, I), the paper's start: its least loss, no less than the goal, and its time."""
    unweight = np.linalg.inv(frame.weight)
    unbalance = (unweight @ np.linalg.inv(data.balance)).astype(np.float32)
    moments, queries = torch.tensor(unbalance @ data.moments), torch.tensor(data.queries)
    labels, weight = torch.tensor(data.labels), torch.tensor(frame.weight).float()
    p, q = (torch.eye(frame.dim, requires_grad=True) for _ in range(2))
    optimiser, least = torch.optim.Adam([p, q], rate), np.inf
    started = time.perf_counter()
    while least > goal and time.perf_counter() - started < CAP_SECONDS:
        optimiser.zero_grad()
        attended = ((queries @ q.T)[:, None] @ moments.mT)[:, 0]
        loss = (attended @ (weight @ p).T - labels).square().sum() / data.total
        loss.backward()
        optimiser.step()
        least = min(least, loss.item())
    return max(least, goal), time.perf_counter() - started
