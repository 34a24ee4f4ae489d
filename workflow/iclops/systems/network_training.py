"""Train and apply the systems models that are torch networks."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemTraining
from iclops.systems.prompts import Prompts, draw_moments, draw_samples
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import load_state, of_shape, seeded
from iclops.training.objective import Objective
from iclops.training.settings import training_count

_QUERIES = 4
_ROUNDING = {torch.float64: 1e-24, torch.float32: 1e-14}
"""Below this the loss is rounding error, and its logarithm is noise."""


class Moments(NamedTuple):
    """The means of x xᵀ, y xᵀ and y yᵀ over a prompt, each of shape (tasks, d, d)."""

    xx: Tensor
    yx: Tensor
    yy: Tensor
    length: int

    @classmethod
    def of(cls, inputs: Tensor, outputs: Tensor, length: int) -> Self:
        return cls(inputs.mT @ inputs, outputs.mT @ inputs, outputs.mT @ outputs, length)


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
    model: Any,
    settings: SystemTraining,
    operators: np.ndarray,
    whitening: Whitening,
    seed: int,
    session: Session,
) -> Fit:
    network = seeded(lambda: _built(model, whitening), seed)
    tasks = split_tasks(whitening.whitened(operators), settings)

    def sample(tasks: np.ndarray, rng: np.random.Generator) -> Batch:
        length = int(rng.choice(settings.prompt_length.mix))
        return _draw(rng, tasks, whitening, settings.batch, length)

    if calibrate := getattr(network, "calibrate", None):
        for length in settings.prompt_length.mix:
            rng = stream(seed, "calibration", length)
            calibrate(_draw(rng, tasks[0], whitening, 4 * settings.batch, length).moments())
    return optimise_errors(network, _errors, sample, tasks, settings, seed, session)


def _built(model: Any, law: Whitening) -> nn.Module:
    takes_outputs = "outputs" in inspect.signature(model.build).parameters
    return model.build(law.dim, **({"outputs": law.outputs} if takes_outputs else {})).double()


def optimise_errors(
    network: nn.Module,
    errors: Callable[[nn.Module, Any], Tensor],
    sample: Callable[[np.ndarray, np.random.Generator], Any],
    tasks: tuple[np.ndarray, np.ndarray],
    settings: SystemTraining,
    seed: int,
    session: Session,
) -> Fit:
    """Minimise the squared errors, relative to the training tasks' mean squared norm.

    Plain SGD takes that loss as it is. For the others its logarithm keeps the gradient's size.
    """
    (training, validation), optimiser = tasks, settings.optimiser
    assert optimiser != "lbfgs"
    scale = np.square(training).sum(axis=(1, 2)).mean().item()

    def loss(network: nn.Module, batch: Any) -> Tensor:
        mean = (found := errors(network, batch)).square().sum(-1).mean() / scale
        return mean if optimiser == "sgd" else (mean + _ROUNDING[found.dtype]).log()

    held_out = partial(sample, validation) if settings.validation else None
    shown: Any = np.asarray if optimiser == "sgd" else np.exp
    recipe = Recipe(settings.steps, settings.rate, optimiser, seed, snapshots=settings.snapshots)
    objective = Objective(partial(sample, training), loss, held_out, shown)
    return optimise(network, objective, recipe, session)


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
    rng: np.random.Generator, tasks: np.ndarray, law: Whitening, count: int, length: int
) -> Batch:
    operators = tasks[rng.integers(len(tasks), size=count)]
    draw = draw_moments if law.is_gaussian else draw_samples
    rows, queries = map(torch.tensor, draw(rng, operators, law, length, _QUERIES))
    noise = torch.from_numpy(law.noise * law.weight) if law.noise else None
    return Batch(torch.from_numpy(operators), rows, noise, length, queries)


def _errors(network: nn.Module, batch: Batch) -> Tensor:
    return _answer(network, batch.moments(), batch.queries) - batch.queries @ batch.operators.mT


def _answer(network: nn.Module, moments: Moments, queries: Tensor) -> Tensor:
    shape = *queries.shape[:2], moments.yy.shape[-1]
    return of_shape(shape, network(moments, queries))


@dataclass(frozen=True)
class NetworkSolver:
    """A network, with the whitening that it was trained under."""

    network: nn.Module
    whitening: Whitening

    @classmethod
    def restore(cls, model: Any, weights: Arrays, whitening: Whitening) -> Self:
        return cls(load_state(_built(model, whitening), weights), whitening)

    @torch.inference_mode()
    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        arrays = self.whitening.whitened_prompt(prompts.inputs, prompts.outputs, query)
        x, y, asked = map(torch.tensor, arrays)
        predicted = _answer(self.network, Moments.of(x, y, prompts.length), asked).numpy()
        if hasattr(self.network, "normalize") and not np.abs(predicted).max() < 1e100:
            raise IclopsError(
                "the model diverged on prompts unlike its training prompts; "
                "a deep model is stable on all of them with `normalize: true`"
            )
        with np.errstate(all="ignore"):
            return predicted @ np.linalg.inv(self.whitening.weight.T)

    @torch.inference_mode()
    def attention(self, *arrays: np.ndarray) -> np.ndarray:
        """From whitened inputs, outputs and queries of one prompt."""
        return self.network.attention_maps(*map(torch.tensor, arrays)).numpy()  # type: ignore[operator]
