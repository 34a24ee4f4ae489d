"""Train and apply a model that reads explicit pairs, such as a softmax transformer, on systems."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from torch import Tensor, nn

from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.operators.batch import Batch
from iclops.operators.layout import Layout
from iclops.operators.predicting import NetworkPredictor, answer_of, as_tensors, calibrate
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.network_training import recipe_of, split_tasks
from iclops.systems.prompts import Prompts
from iclops.training.loop import Session, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective

_QUERIES = 8
_ROUNDING = 1e-14


def layout_of(dim: int) -> Layout:
    return Layout((), dim, dim)


def train_pair_model(
    model: Builder,
    settings: SystemTraining,
    operators: np.ndarray,
    whitening: Whitening,
    seed: int,
    session: Session,
) -> Fit:
    """Like the other networks, it minimises the logarithm of the relative squared error."""
    layout = layout_of(whitening.dim)
    network = seeded(lambda: model.build(layout), seed)
    training, validation = split_tasks(whitening.whitened(operators), settings)
    scale = np.square(training).sum(axis=(1, 2)).mean().item()

    def sample(tasks: np.ndarray, rng: np.random.Generator) -> Batch:
        length = int(rng.choice(settings.prompt_length.mix))
        chosen = tasks[rng.integers(len(tasks), size=settings.batch)]
        x = rng.standard_normal((settings.batch, length + _QUERIES, whitening.dim))
        y = x @ chosen.mT
        if whitening.noise:
            y[:, :length] += (
                whitening.noise * rng.standard_normal(y[:, :length].shape) @ whitening.weight.T
            )
        return as_tensors(Batch(layout, x[:, :length], y[:, :length], x[:, length:], y[:, length:]))

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        error = answer_of(network, layout, batch) - batch.truth
        return (error.square().sum(-1).mean() / scale + _ROUNDING).log()

    first = sample(training, stream(seed, "calibration"))
    calibrate(network, first.inputs, first.outputs)
    objective = Objective(
        partial(sample, training),
        loss,
        partial(sample, validation) if settings.validation else None,
        np.exp,
    )
    return optimise(network, objective, recipe_of(settings, seed), session)


@dataclass(frozen=True)
class PairSolver:
    """Such a model, with the whitening that it was trained under."""

    predict: NetworkPredictor
    whitening: Whitening
    seed: int

    @classmethod
    def restore(cls, model: Builder, weights: Arrays, whitening: Whitening, seed: int) -> Self:
        return cls(
            NetworkPredictor.restore(model, layout_of(whitening.dim), weights), whitening, seed
        )

    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        # A user's baseline takes its samples from the same stream, and so it sees the same ones.
        rng = stream(self.seed, "explicit prompts", prompts.length)
        whiten, weight = self.whitening.whitener.T, self.whitening.weight.T
        answers = []
        for tasks in np.array_split(np.arange(len(query)), -(-len(query) // 32)):
            inputs, outputs = map(
                np.array, zip(*(prompts.samples(task, rng) for task in tasks), strict=True)
            )
            arrays = inputs @ whiten, outputs @ weight, query[tasks] @ whiten
            answers.append(self.predict(Batch(layout_of(self.whitening.dim), *arrays)))
        return np.concatenate(answers) @ np.linalg.inv(weight)
