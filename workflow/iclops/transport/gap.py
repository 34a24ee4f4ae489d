"""The generalisation gap of Theorem 1: how much worse a model does on new tasks than on its own."""

from collections.abc import Callable

import numpy as np

from iclops.core.scores import Estimate, mean_of
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.transport.family import FamilyTrials
from iclops.transport.measures import discrepancy
from iclops.transport.trials import Trial

_POINTS = 128


def generalisation_gap(
    generate: Callable[[Trial], np.ndarray],
    trials: FamilyTrials,
    training_tasks: int,
    length: int,
    count: int,
) -> Estimate:
    """|MMD² on new tasks − MMD² on the training tasks|, from about `count` pairs of tasks.

    The samples are fresh on both sides, so only the tasks differ. The two tasks of a pair are made
    from the same random numbers, which cancels most of the sampling noise.
    """
    family, seed, training = trials.family, trials.seed, stream(trials.seed, "tasks")
    seen = [family.draw(training) for _ in range(min(training_tasks, count))]
    rounds = -(-count // len(seen))  # every training task counts equally

    def on_task(task: Arrays, number: int) -> float:
        rng = stream(seed, trials.purpose, "gap", number, length)
        source, query = trials.source.sample(rng, length), trials.source.sample(rng, _POINTS)
        target, reference = (family._target_samples(task, rng, size) for size in (length, _POINTS))
        trial = Trial("all", number, source, target, query, reference, reference)
        return discrepancy(generate(trial), reference)

    differences = [
        on_task(trials.task(number), number) - on_task(task, number)
        for number, task in enumerate(seen * rounds)
    ]
    gap = mean_of(differences)
    return Estimate(abs(gap.value), gap.stderr)
