"""Train and apply the systems models that are torch networks."""

import hashlib
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.moments import Moments
from iclops.systems.prompts import Prompts, standard_rows
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import load_state, seeded, shaped_like
from iclops.training.objective import Objective
from iclops.training.settings import OptimiserName, training_count

_QUERIES = 4
_ROUNDING = 1e-24  # below this the loss is rounding error, and its logarithm is noise


class Batch(NamedTuple):
    """Tasks with a new prompt each, in whitened coordinates."""

    operators: Tensor
    rows: Tensor
    """Rows with the moments of a prompt's covariates and, in further columns, of its noise."""
    noise: Tensor | None
    """The matrix that turns standard noise into that of the labels."""
    length: int
    queries: Tensor

    def moments(self) -> Moments:
        dim = self.operators.shape[-1]
        inputs = self.rows[..., :dim]
        outputs = inputs @ self.operators.mT
        if self.noise is not None:
            outputs = outputs + self.rows[..., dim:] @ self.noise.T
        return Moments.of(inputs, outputs, self.length)


def train_network(
    model: Builder,
    settings: SystemTraining,
    operators: np.ndarray,
    whitening: Whitening,
    seed: int,
    session: Session,
) -> Fit:
    network = seeded(lambda: model.build(whitening.dim), seed).double()
    training, validation = map(torch.tensor, split_tasks(whitening.whitened(operators), settings))

    def sample(tasks: Tensor, rng: np.random.Generator) -> Batch:
        length = int(rng.choice(settings.prompt_length.mix))
        return _draw(rng, tasks, whitening, settings.batch, length)

    if calibrate := getattr(network, "calibrate", None):
        for length in settings.prompt_length.mix:
            rng = stream(seed, "calibration", length)
            calibrate(_draw(rng, training, whitening, 4 * settings.batch, length).moments())
    objective = Objective(
        partial(sample, training),
        partial(_loss, scale=training.square().sum((1, 2)).mean().item()),
        partial(sample, validation) if settings.validation else None,
        np.exp,
    )
    return optimise(network, objective, recipe_of(settings, seed), session)


def recipe_of(settings: SystemTraining, seed: int) -> Recipe:
    optimiser: OptimiserName = "muon" if settings.optimiser == "muon" else "adam"
    return Recipe(settings.steps, settings.rate, optimiser, seed)


def split_tasks(operators: np.ndarray, settings: SystemTraining) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation tasks. A file's matrices repeat, and all copies go to one side."""
    if not settings.validation:
        return operators, operators[:0]
    numbers: dict[bytes, int] = {}
    digests = (hashlib.sha256(matrix.tobytes()).digest() for matrix in operators)
    number = np.array([numbers.setdefault(digest, len(numbers)) for digest in digests])
    trains = number < training_count(len(numbers), settings.validation, "different tasks")
    return operators[trains], operators[~trains]


def _draw(
    rng: np.random.Generator, tasks: Tensor, whitening: Whitening, count: int, length: int
) -> Batch:
    operators = tasks.index_select(0, torch.from_numpy(rng.integers(len(tasks), size=count)))
    rows = torch.from_numpy(standard_rows(rng, count, whitening, length))
    noise = torch.from_numpy(whitening.noise * whitening.weight) if whitening.noise else None
    queries = torch.from_numpy(rng.standard_normal((count, _QUERIES, whitening.dim)))
    return Batch(operators, rows, noise, length, queries)


def _loss(network: nn.Module, batch: Batch, scale: float) -> Tensor:
    """The logarithm of the squared error, relative to the solutions' mean squared norm `scale`."""
    predicted = shaped_like(batch.queries, network(batch.moments(), batch.queries))
    error = predicted - batch.queries @ batch.operators.mT
    return (error.square().sum(-1).mean() / scale + _ROUNDING).log()


@dataclass(frozen=True)
class NetworkSolver:
    """A network, with the whitening that it was trained under."""

    network: nn.Module
    whitening: Whitening

    @classmethod
    def restore(cls, model: Builder, weights: Arrays, whitening: Whitening) -> Self:
        return cls(load_state(model.build(whitening.dim).double(), weights), whitening)

    @torch.inference_mode()
    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        whiten, weight = self.whitening.whitener.T, self.whitening.weight.T
        inputs, outputs = (
            torch.tensor(rows) for rows in (prompts.inputs @ whiten, prompts.outputs @ weight)
        )
        moments = Moments.of(inputs, outputs, prompts.length)
        queries = torch.tensor(query @ whiten)
        predicted = shaped_like(queries, self.network(moments, queries)).numpy()
        if not np.abs(predicted).max() < 1e100:
            raise IclopsError(
                "the model diverged on prompts unlike its training prompts; "
                "a deep model is stable on all of them with `normalize: true`"
            )
        return predicted @ np.linalg.inv(weight)
