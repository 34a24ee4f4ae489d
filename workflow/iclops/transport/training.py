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
from iclops.transport.transport_map import TransportMap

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
    transport_map = seeded(lambda: TransportMap(model, source.dim), seed)
    if model.standardised:
        transport_map.standardise(source, pools, seed)
    device = torch.device(session.device)
    transport_map.to(device)
    targets = transport_map.from_target(
        torch.tensor(pools.samples, dtype=torch.float32, device=device)
    )
    penalty = settings.penalty or derived_penalty(source.dim)
    log.info("λ = %.4g", penalty)

    def loss(rng: np.random.Generator) -> Tensor:
        length = int(rng.choice(settings.prompt_length.mix))
        tasks = rng.choice(len(pools), settings.batch, replace=len(pools) < settings.batch)
        count = length + settings.references(length)
        picks = np.stack([pools.pick(rng, task, count) for task in tasks])
        target, reference = targets[torch.tensor(picks, device=device)].tensor_split([length], 1)
        drawn = source.sample(rng, settings.batch, length + settings.queries)
        points = transport_map.from_source(torch.tensor(drawn, dtype=torch.float32, device=device))
        prompt, query = points.tensor_split([length], 1)
        if settings.loss == "quadratic":
            identity = torch.eye(source.dim, device=device).expand(settings.batch, -1, -1)
            matrix = transport_map.network(prompt, target, identity)
            return quadratic_loss(matrix, reference.mT @ reference / length, penalty).mean()
        moved, origin = transport_map.standard_map(prompt, target, query)
        cost = (moved - query).square().sum(-1).mean()
        return cost / penalty + mmd2(moved, reference - origin).mean()

    return optimise(
        transport_map, loss, settings.step_count(len(pools)), settings.rate, seed, session
    )


def derived_penalty(dim: int) -> float:
    """λ must scale with the cost. In the tasks' own standard units that is of the order of dim."""
    return PENALTY_PER_COST * dim


def quadratic_loss(matrix: Tensor, covariance: Tensor, penalty: float) -> Tensor:
    """Equation 8, divided by λ, for the linear map x ↦ x · matrix of a standard Gaussian."""
    identity = torch.eye(matrix.shape[-1], device=matrix.device)
    mismatch = (matrix.mT @ matrix - covariance).square().sum((-2, -1))
    return (matrix - identity).square().sum((-2, -1)) / penalty + mismatch
