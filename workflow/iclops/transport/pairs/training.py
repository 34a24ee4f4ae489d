"""Train a two-sided model: against the optimal map where that is known, or else on the MMD."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective
from iclops.training.settings import training_count
from iclops.transport.mmd import mmd2
from iclops.transport.pairs.prompt import Prompt, Sides, as_batch
from iclops.transport.pairs.weights import Weighted
from iclops.transport.settings import TransportTraining, derived_penalty
from iclops.transport.trials import Pairs

_FULL_BATCH_LENGTH = 64  # a step with longer prompts takes fewer tasks, in proportion
_UNEQUAL_SHARE = 0.25  # of the steps, in which each side draws its own length
_NEGLIGIBLE = 0.001  # a relative error below which further gains count for little


class Batch(NamedTuple):
    """Points have the shape (tasks, points, dim), and the units of their side of the prompt."""

    prompt: Prompt
    query: Tensor
    wanted: Tensor
    """For the loss `map_error`, the optimal map at the prompt's source and at the queries. For
    `mmd`, further samples of the target."""


def train(
    model: Builder, settings: TransportTraining, pairs: Pairs, seed: int, session: Session
) -> Fit:
    kept = training_count(settings.tasks, settings.validation)
    sample = partial(_sample, pairs, settings, seed)
    loss = _map_error if settings.loss == "map_error" else partial(_by_mmd, settings.penalty)
    held_out = partial(sample, range(kept, settings.tasks)) if settings.validation else None
    objective = Objective(partial(sample, range(kept)), loss, held_out)
    steps = settings.step_count(kept)
    recipe = Recipe(steps, settings.rate, settings.optimiser, seed, snapshots=settings.snapshots)
    # Hardly two batches have the same shape, so there is nothing for a CUDA graph to replay.
    session = replace(session, graphs=False)
    return optimise(seeded(lambda: model.build(None), seed), objective, recipe, session)


def _sample(
    pairs: Pairs, settings: TransportTraining, seed: int, tasks: range, rng: np.random.Generator
) -> Batch:
    """The tasks come in runs of `batch`, which share their dimension and so can share a step."""
    batch, queries = settings.batch, settings.queries
    sources, targets = rng.choice(settings.prompt_length.mix, 2).tolist()
    if rng.random() > _UNEQUAL_SHARE:
        targets = sources
    run = tasks[rng.integers(len(tasks)) // batch * batch :][:batch]
    dim = pairs.dimension(stream(seed, "dimension", run[0]))
    count = max(1, batch * _FULL_BATCH_LENGTH // max(sources, targets))
    by_mmd = settings.loss == "mmd"
    sizes = sources + queries, targets + (queries if by_mmd else 0)
    prompts, points, wanted = [], [], []
    for number in rng.permutation(run)[:count]:
        drawn = pairs.sample(stream(seed, "task", number), dim, rng, sizes)
        sides = Sides(Weighted.of(drawn.source[:sources]), Weighted.of(drawn.target[:targets]))
        prompts.append(sides)
        points.append(sides.source_units.standard(drawn.source[sources:]))
        goal = drawn.target[targets:] if by_mmd or drawn.truth is None else drawn.truth
        wanted.append(sides.target_units.standard(goal))
    return Batch(Prompt.of(prompts), as_batch(points), as_batch(wanted))


def _map_error(network: nn.Module, batch: Batch) -> Tensor:
    """The logarithm makes halving an error worth the same on easy pairs and on hard ones."""
    errors = (network(batch.prompt, batch.query) - batch.wanted).square().sum(dim=2)
    of_source, of_queries = errors.tensor_split([batch.prompt.source.shape[1]], dim=1)
    error = 0.25 * of_source.mean(dim=1) + 0.75 * of_queries.mean(dim=1)
    variance = batch.wanted.var(dim=1).sum(dim=1).clamp_min(1e-6)
    return torch.log1p(error / (_NEGLIGIBLE * variance)).mean()


def _by_mmd(penalty: float | None, network: nn.Module, batch: Batch) -> Tensor:
    """The paper's cost / λ + MMD², with the cost in units that give a coordinate the variance 1."""
    queries, dim = batch.query.shape[1:]
    moved = network(batch.prompt, batch.query)[:, -queries:]
    cost = dim * (moved - batch.query).square().sum(dim=2).mean()
    return cost / (penalty or derived_penalty(dim)) + mmd2(moved, batch.wanted).mean()
