"""Train and apply a model that reads explicit pairs, such as a softmax transformer, on systems."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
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
from iclops.systems.network_training import optimise_errors, split_tasks
from iclops.systems.prompts import Prompts, draw_samples
from iclops.training.loop import Session
from iclops.training.networks import seeded

_QUERIES = 8


def layout_of(law: Whitening) -> Layout:
    return Layout((), law.dim, law.outputs)


def train_pair_model(
    model: Builder,
    settings: SystemTraining,
    operators: np.ndarray,
    whitening: Whitening,
    seed: int,
    session: Session,
) -> Fit:
    layout, dim = layout_of(whitening), whitening.dim
    network = seeded(lambda: model.build(layout), seed)
    tasks = split_tasks(whitening.whitened(operators), settings)

    def sample(tasks: np.ndarray, rng: np.random.Generator) -> Batch:
        length = int(rng.choice(settings.prompt_length.mix))
        chosen = tasks[rng.integers(len(tasks), size=settings.batch)]
        rows, query = draw_samples(rng, chosen, whitening, length, _QUERIES)
        x, noise = np.split(rows * np.sqrt(length), [dim], axis=2)
        y = x @ chosen.mT + (whitening.noise and whitening.noise * noise @ whitening.weight.T)
        return as_tensors(Batch(layout, x, y, query, query @ chosen.mT))

    def errors(network: nn.Module, batch: Batch) -> Tensor:
        return answer_of(network, layout, batch) - batch.truth

    first = sample(tasks[0], stream(seed, "calibration"))
    calibrate(network, first.inputs, first.outputs)
    return optimise_errors(network, errors, sample, tasks, settings, seed, session)


@dataclass(frozen=True)
class PairSolver:
    """Such a model, with the whitening that it was trained under."""

    predict: NetworkPredictor
    whitening: Whitening
    seed: int

    @classmethod
    def restore(cls, model: Builder, weights: Arrays, whitening: Whitening, seed: int) -> Self:
        return cls(NetworkPredictor.restore(model, layout_of(whitening), weights), whitening, seed)

    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        # A user's baseline takes its samples from the same stream, and so it sees the same ones.
        rng = stream(self.seed, "explicit prompts", prompts.length)
        answers = []
        for tasks in np.array_split(np.arange(len(query)), -(-len(query) // 32)):
            samples = [prompts.samples(task, rng) for task in tasks]
            inputs, outputs = map(np.array, zip(*samples, strict=True))
            arrays = self.whitening.whitened_prompt(inputs, outputs, query[tasks])
            answers.append(self.predict(Batch(layout_of(self.whitening), *arrays)))
        return np.concatenate(answers) @ np.linalg.inv(self.whitening.weight.T)

    @torch.no_grad()
    def attention(self, *arrays: np.ndarray) -> np.ndarray:
        """From whitened inputs, outputs and queries of one prompt."""
        prompt = (torch.tensor(each, dtype=torch.float32) for each in arrays)
        return self.predict.network.attention_maps(*prompt).numpy()  # type: ignore[operator]
