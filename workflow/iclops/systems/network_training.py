"""Train and apply the systems models that are torch networks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from iclops.common.errors import IclopsError
from iclops.common.scores import Fit
from iclops.common.streams import stream
from iclops.common.weights import Arrays
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemModel, SystemTraining
from iclops.systems.moments import Moments
from iclops.systems.prompts import Prompts, standard_rows
from iclops.training.loop import Session, optimise
from iclops.training.networks import load_state, seeded

_QUERIES = 4
_ROUNDING = 1e-24  # below this the loss is rounding error, and its logarithm is noise


def train_network(
    model: SystemModel,
    settings: SystemTraining,
    operators: np.ndarray,
    whitening: Whitening,
    seed: int,
    session: Session,
) -> Fit:
    """Each step takes new prompts for a batch of the training tasks."""
    network = seeded(lambda: model.build(whitening.dim), seed).double().to(session.device)
    whitened = torch.tensor(whitening.whitened(operators), device=session.device)
    noise = torch.tensor(whitening.noise * whitening.weight, device=session.device)
    scale = whitened.square().sum((1, 2)).mean()

    def batch(rng: np.random.Generator, count: int, length: int) -> tuple[Moments, Tensor]:
        chosen = whitened[torch.tensor(rng.integers(len(whitened), size=count)).to(session.device)]
        rows = torch.tensor(standard_rows(rng, count, whitening, length), device=session.device)
        outputs = rows[..., : whitening.dim] @ chosen.mT
        if whitening.noise:
            outputs = outputs + rows[..., whitening.dim :] @ noise.T
        return Moments.of(rows[..., : whitening.dim], outputs, length), chosen

    def loss(rng: np.random.Generator) -> Tensor:
        moments, chosen = batch(rng, settings.batch, int(rng.choice(settings.prompt_length.mix)))
        shape = (settings.batch, _QUERIES, whitening.dim)
        query = torch.tensor(rng.standard_normal(shape), device=session.device)
        error = network(moments, query) - query @ chosen.mT
        return (error.square().sum(-1).mean() / scale + _ROUNDING).log()

    if calibrate := getattr(network, "calibrate", None):
        for length in settings.prompt_length.mix:
            calibrate(batch(stream(seed, "calibration", length), 4 * settings.batch, length)[0])
    fit = optimise(network, loss, settings.steps, settings.rate, seed, session)
    return Fit(fit.start, fit.weights, np.exp(fit.history), fit.converged)


@dataclass(frozen=True)
class NetworkSolver:
    """A network, with the whitening that it was trained under."""

    network: nn.Module
    whitening: Whitening

    @classmethod
    def restore(cls, model: SystemModel, weights: Arrays, whitening: Whitening) -> Self:
        return cls(load_state(model.build(whitening.dim).double(), weights), whitening)

    @torch.inference_mode()
    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        whiten, weight = self.whitening.whitener.T, self.whitening.weight.T
        inputs, outputs = (
            torch.tensor(rows) for rows in (prompts.inputs @ whiten, prompts.outputs @ weight)
        )
        moments = Moments.of(inputs, outputs, prompts.length)
        predicted = self.network(moments, torch.tensor(query @ whiten)).numpy()
        if not np.abs(predicted).max() < 1e100:
            raise IclopsError(
                "the model diverged on prompts unlike its training prompts; "
                "a deep model is stable on all of them with `normalize: true`"
            )
        return predicted @ np.linalg.inv(weight)
