"""A new pair of samples and 1,000 queries: the two-sided model, and POT's entropic map.

The model is the shipped one. POT gets either the ε that suits these pairs, or chooses one by
cross-validation.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.model_selection import KFold

import iclops
from benchmarks.timing import Row, beside
from iclops.transport.classical import Map, NotConverged, entropic_map
from iclops.transport.families.mixtures import Mixtures
from iclops.transport.family import Given
from iclops.transport.trials import Trial
from iclops.transport.tuning import tuned_smoothing

TASKS = 4
FOLDS = 3


def fixed(
    source: np.ndarray, target: np.ndarray, query: np.ndarray, smoothing: float
) -> np.ndarray:
    try:
        return entropic_map(source, target, query, smoothing)
    except NotConverged as stopped:  # as in a study, its last step counts
        return stopped.moved


def cross_validated(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Choose the ε whose map gives the least MMD² on the points that each fold leaves out."""
    folds = [
        Trial("all", 0, source[kept], target[kept], source[left], target[left], target[left])
        for kept, left in KFold(FOLDS).split(source)
    ]
    return fixed(source, target, query, tuned_smoothing(folds))


def run() -> Iterator[Row]:
    ours = iclops.pretrained("transport").map_function()
    family = Mixtures(family="mixtures")
    for length, dim in ((64, 8), (1024, 8), (1024, 128)):
        pairs = family.model_copy(update={"dim": dim}).tasks("test", 0, Given())
        trials = list(pairs.draw(length, TASKS))
        smoothing = tuned_smoothing(list(replace(pairs, purpose="tuning").draw(length, TASKS)))
        peers: dict[str, Map] = {
            "POT, ε by cross-validation": cross_validated,
            f"POT, ε = {smoothing:g}": partial(fixed, smoothing=smoothing),
        }
        for name, peer in peers.items():
            rounds = 1 if peer is cross_validated else 3
            calls = [partial(_answers, method, trials) for method in (ours, peer)]
            row = beside(
                f"two_sided, m = {length}, d = {dim}", name, calls[0], calls[1], rounds=rounds
            )
            yield replace(row, seconds=row.seconds / TASKS, peer_seconds=row.peer_seconds / TASKS)


def _answers(method: Map, trials: list[Trial]) -> list[np.ndarray]:
    return [method(trial.source, trial.target, trial.query) for trial in trials]
