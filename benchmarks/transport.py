"""A new task of 256 prompt and 1,000 query points: the trained models, and POT's entropic map."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.timing import Row, beside
from iclops.training.loop import Session
from iclops.transport.classical import entropic_map
from iclops.transport.family import FamilyTrials, Targets, draw_pools
from iclops.transport.measures import discrepancy
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Source
from iclops.transport.training import train
from iclops.transport.transport_map import restore
from iclops.transport.tuning import tuned_smoothing

TASKS = 20


def run() -> Iterator[Row]:
    yield _row("transport", {})
    yield _row("transport, narrow", {"width": 16, "heads": 1})
    yield _row("transport, equivariant", {"architecture": "equivariant"})


def _row(case: str, sizes: dict[str, object]) -> Row:
    family = Targets.resolve({"family": "gaussian", "mean": {"low": 4, "high": 6}})
    model, source = TransportModel.resolve(sizes), Source(2)
    settings = TransportTraining.model_validate(model.training_defaults(source.dim))
    pools = draw_pools(family, np.random.default_rng(0), settings.tasks, settings.pool_size)
    move = restore(model, train(model, settings, source, pools, 0, Session()).weights).move
    smoothing = tuned_smoothing(list(FamilyTrials(family, source, 0, "tuning").draw(256, 10)))
    trials = list(FamilyTrials(family, source, 0).draw(256, TASKS))

    def answers(method: Callable[..., np.ndarray]) -> list[np.ndarray]:
        return [method(trial.source, trial.target, trial.query) for trial in trials]

    def quality(method: Callable[..., np.ndarray]) -> float:
        pairs = zip(answers(method), trials, strict=True)
        return 100 * float(np.mean([discrepancy(a, t.reference) for a, t in pairs]))

    peer = partial(entropic_map, smoothing=smoothing)
    ours, theirs = quality(move), quality(peer)
    assert max(ours, theirs) < 1, "a method misses the target"
    note = f"100 × mmd2: ours {ours:.2f}, POT {theirs:.2f} at ε = {smoothing:g}"
    row = beside(case, "POT", lambda: answers(move), lambda: answers(peer), note)
    return replace(row, seconds=row.seconds / TASKS, peer_seconds=row.peer_seconds / TASKS)
