"""Train the aligner on random pairs of batches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from iclops.core.scores import Fit
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective
from iclops.transport.align.network import Aligner
from iclops.transport.align.prompt import Prompt, summaries
from iclops.transport.align.random_batches import MOST_COLUMNS, random_batches
from iclops.transport.models._invariant import squares
from iclops.transport.pairs.prompt import as_batch
from iclops.transport.pairs.random_pairs import log_uniform
from iclops.transport.pairs.weights import Weighted

_SIZES = (6, 24, 64, 128, 256, 256, 256, 512, 512, 512, 512, 1024, 1024, 1024, 1024, 4096)
_QUERIES = 192
_NEGLIGIBLE = 0.01  # of a type's variance; below it, further gains count for little


class Batch(NamedTuple):
    prompt: Prompt
    query: Tensor
    wanted: Tensor
    matched: Tensor
    """1 where the target has rows of the query's type."""
    weights: Tensor
    """Half goes to all rows alike, and half to all types alike."""
    variance: Tensor
    """That within a type."""


def train_aligner(steps: int, seed: int, session: Session) -> Fit:
    recipe = Recipe(steps, 3e-3, "muon", seed)
    # Hardly two batches have the same shape, so there is nothing for a CUDA graph to replay.
    session = replace(session, graphs=False)
    return optimise(seeded(Aligner, seed), Objective(sample, loss), recipe, session)


def sample(rng: np.random.Generator) -> Batch:
    """Each pair is a task in both directions."""
    dim, size = round(log_uniform(rng, 1.3, MOST_COLUMNS)), int(rng.choice(_SIZES))
    prompts, tasks = [], []
    for _ in range(min(8, round(110 / size**0.5))):
        batches = random_batches(rng, dim)
        sizes = rng.permutation([size, min(4096, round(size * max(1, log_uniform(rng, 0.2, 8))))])
        rows = [batches.sample(rng, side, sizes[side] + _QUERIES) for side in (0, 1)]
        source, target = (Weighted.of(side.points[_QUERIES:]) for side in rows)
        both = summaries(source, target)
        for side, other in ((0, 1), (1, 0)):
            points, counterparts, types = (part[:_QUERIES] for part in rows[side])
            matched = np.isin(types, rows[other].types[_QUERIES:])
            rarity = 1 / (np.bincount(types)[types] + 3)
            weights = (rarity / rarity.sum() + 1 / _QUERIES) / 2
            start, end = both[side].units, both[other].units
            prompts.append((both[side], both[other]))
            variance = np.square(batches.width / start.scale)
            task = start.standard(points), end.standard(counterparts), matched, weights, variance
            tasks.append(task)
    return Batch(Prompt.of(prompts), *map(as_batch, zip(*tasks, strict=True)))


def loss(network: nn.Module, batch: Batch) -> Tensor:
    """Of the corrected rows, of the verdicts on counterparts, and of the choice of a shift."""
    field, odds = network(batch.prompt)
    moves, matched = field.at(batch.query)
    verdicts = cross_entropy(matched, batch.matched, batch.weights, reduction="none").sum(1)

    wanted = batch.wanted - batch.query
    weights = _shares(batch.weights * (0.3 + 0.7 * batch.matched))
    error = (weights * squares(moves - wanted)[..., 0]).sum(1) / batch.variance[:, 0]

    shift = _shares(batch.weights * (batch.matched + 1e-3))[:, None] @ wanted
    misses = squares(batch.prompt.shifts - shift)[..., 0]
    least = misses.amin(1, keepdim=True)
    good = ((least - misses) / (least + 0.3 * batch.variance)).clamp_min(-30).exp()
    choice = -(odds.log_softmax(1) * _shares(good)).sum(1)
    # Where the batches have nothing in common, there is no right move.
    are_related = batch.matched.amax(1)
    return (verdicts + are_related * (torch.log1p(error / _NEGLIGIBLE) + choice / 2)).mean()


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(1, keepdim=True)
