"""What can be had without a map of the prompt, and the best score that there is."""

from functools import cache
from itertools import islice

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.transport.classical import AffineMap
from iclops.transport.test_set import Sampler
from iclops.transport.training_set import TrainingSet


class Resample(Baseline):
    """Points of the prompt itself, drawn with replacement."""

    name, label, rank, default = "resample", "Resampling", 30, True

    def fit(self, training: TrainingSet) -> Predictor:
        rng = cache(lambda length: stream(training.seed, "resample", length))
        return Sampler(lambda trial: rng(trial.length).choice(trial.target, len(trial.query)))


class NoPrompt(Baseline):
    """The mean of the training tasks' Gaussian plug-in maps. It ignores the prompt. Beside a
    two-sided model, it leaves each point where it is."""

    name, label, rank, default = "no_prompt", "No prompt", 40, True
    follows_training = True

    def fit(self, training: TrainingSet) -> Predictor:
        if not training.extent.one_source:
            return Predictor(lambda trial: trial.query)
        pools = training.pools
        scored = (training.units.standard(pools.units.restore(pool)) for pool in pools)
        maps = [AffineMap.plug_in(training.source, pool) for pool in islice(scored, 1000)]
        average = AffineMap(
            np.mean([m.matrix for m in maps], 0), np.mean([m.shift for m in maps], 0)
        )
        return Predictor(lambda trial: average(trial.query))


class Floor(Baseline):
    """True samples of the target, from the training split of a data set. No method can expect a
    better score."""

    name, label, rank, default = "floor", "Real samples", 50, True

    def fit(self, training: TrainingSet) -> Predictor:
        return Sampler(lambda trial: trial.ideal)
