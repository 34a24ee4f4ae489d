"""The best that a model can do if it takes its training tasks for all that there are."""

from typing import Any

import numpy as np
from scipy.special import softmax

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.systems.prompts import Prompts
from iclops.systems.training_set import TrainingSet

_BLOCK = 2**22  # posterior weights that are held at once


class PoolBayes(Baseline):
    """The posterior mean when the task is one of the training tasks, each as likely as any other.
    It has the least squared error on that pool, and is also called dMMSE."""

    name, label, rank, default = "pool_bayes", "Bayes for the pool", 60, True
    follows_training = True

    def suits(self, point: Any, test: Any) -> bool:
        return test.pool

    def fit(self, training: TrainingSet) -> Predictor:
        pool = training.pool
        return Predictor(lambda t: t.query @ posterior_mean(pool, t.prompts, t.law.noise).mT)


def posterior_mean(pool: np.ndarray, prompts: Prompts, noise: float) -> np.ndarray:
    """For each prompt, of the maps in the pool. Without noise it is the one that fits best."""
    inputs, outputs, count = prompts.inputs, prompts.outputs, len(prompts.inputs)
    # Up to a constant, the mean squared misfit of W is ⟨WᵀW, mean x xᵀ⟩ − 2 ⟨W, mean y xᵀ⟩.
    moments = np.concatenate([inputs.mT @ inputs, -2 * outputs.mT @ inputs], 1).reshape(count, -1)
    features = np.concatenate([pool.mT @ pool, pool], 1).reshape(len(pool), -1)
    variance = max(noise**2, 1e-12 * np.sum(outputs**2) / count)
    means = [
        softmax(-prompts.length / (2 * variance) * part @ features.T, axis=1)
        @ pool.reshape(len(pool), -1)
        for part in np.array_split(moments, min(count, 1 + count * len(pool) // _BLOCK))
    ]
    return np.concatenate(means).reshape(count, *pool.shape[1:])
