"""Train a transport model on cost / λ + MMD², the paper's equation 5 divided by λ."""

import logging

import numpy as np
import torch
from torch import Tensor

from iclops.common.scores import Fit
from iclops.training.loop import Session, optimise
from iclops.training.networks import seeded
from iclops.transport.mmd import mmd2
from iclops.transport.model import TransportModel, TransportTraining
from iclops.transport.tasks import Pools, Source
from iclops.transport.transport_map import Mover

log = logging.getLogger(__name__)

PENALTY_PER_COST = 200


def train(
    model: TransportModel,
    settings: TransportTraining,
    source: Source,
    pools: Pools,
    seed: int,
    session: Session,
) -> Fit:
    mover = seeded(lambda: Mover(model, source.dim), seed)
    if model.standardised:
        mover.standardise(source, pools, seed)
    device = torch.device(session.device)
    mover.to(device)
    targets = mover.from_target(torch.tensor(pools.samples, dtype=torch.float32, device=device))
    penalty = settings.penalty or derived_penalty(source.dim)
    log.info("λ = %.4g", penalty)

    def loss(rng: np.random.Generator) -> Tensor:
        length = int(rng.choice(settings.prompt_length.mix))
        tasks = rng.choice(len(pools), settings.batch, replace=len(pools) < settings.batch)
        count = length + settings.references(length)
        picks = np.stack([pools.pick(rng, task, count) for task in tasks])
        target, reference = targets[torch.tensor(picks, device=device)].tensor_split([length], 1)
        drawn = source.sample(rng, settings.batch, length + settings.queries)
        points = mover.from_source(torch.tensor(drawn, dtype=torch.float32, device=device))
        prompt, query = points.tensor_split([length], 1)
        if settings.loss == "quadratic":
            identity = torch.eye(source.dim, device=device).expand(settings.batch, -1, -1)
            matrix = mover.network(prompt, target, identity)
            return quadratic_loss(matrix, reference.mT @ reference / length, penalty).mean()
        moved, origin = mover.standard_map(prompt, target, query)
        cost = (moved - query).square().sum(-1).mean()
        return cost / penalty + mmd2(moved, reference - origin).mean()

    return optimise(mover, loss, settings.step_count(len(pools)), settings.rate, seed, session)


def derived_penalty(dim: int) -> float:
    """λ must scale with the cost. In the tasks' own standard units that is of the order of dim."""
    return PENALTY_PER_COST * dim


def quadratic_loss(matrix: Tensor, covariance: Tensor, penalty: float) -> Tensor:
    """Equation 8, divided by λ, for the linear map x ↦ x · matrix of a standard Gaussian."""
    identity = torch.eye(matrix.shape[-1], device=matrix.device)
    mismatch = (matrix.mT @ matrix - covariance).square().sum((-2, -1))
    return (matrix - identity).square().sum((-2, -1)) / penalty + mismatch
