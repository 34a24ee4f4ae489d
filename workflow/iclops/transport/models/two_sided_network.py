"""A network that maps any sample onto any other, in any dimension.

It starts from the optimal map between two Gaussians, and each layer refines that in three steps:

1. **Match** the source with the target by Sinkhorn steps, which balance a softmax attention.
2. Give each target point a **value**, which the attention averages.
3. **Correct** each point's image by a weighted sum of vectors, such as the gap between the targets
   that it attends to and the images that are there already.

Learned weights see only lengths and angles, and none of them points anywhere in space. So the map
follows any rotation, and the dimension is free. Points have the shape (tasks, points, dim).
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from iclops.transport.models._invariant import (
    InvariantBlock,
    factor,
    mlp,
    normed,
    softmax,
    squares,
    zero_init,
)
from iclops.transport.pairs.prompt import INVARIANTS, Prompt, Spectrum
from iclops.transport.pairs.sinkhorn import balance

_MESSAGE = 8  # numbers that a target point passes to those that attend to it
_FIRST_BETA = 10.0  # the inverse temperature of the first layer's attention
# Before training, a layer takes the entropic map and keeps some of the detail that it smooths away.
_START = (0.0, 1.0, -0.3, 0.0, 0.0, 0.0, 0.0, 0.0)


class Sources(NamedTuple):
    """Points on the source's side: the prompt's own, or queries."""

    points: Tensor
    images: Tensor
    """Where the map so far takes them."""
    features: Tensor


class Targets(NamedTuple):
    """What the layers have made of the target's points."""

    noise: Tensor
    """Each point less the mean of its neighbours."""
    keys: Tensor
    potential: Tensor
    """Sinkhorn's dual potential, from which the next layer starts."""
    features: Tensor


class Matching(NamedTuple):
    """How a point attends to the target's points."""

    query_matrix: Tensor
    image_share: Tensor
    """How much of its displacement so far a point adds to its attention query."""
    keys: Tensor
    bias: Tensor

    def weights(self, sources: Sources) -> Tensor:
        """The weights of each point over the targets, before those are balanced."""
        query = sources.points @ self.query_matrix
        query = query + self.image_share * (sources.images - sources.points)
        return softmax(torch.baddbmm(self.bias, query, self.keys.mT))


class Cache(NamedTuple):
    """One layer's key-value cache: all that it needs of the prompt in order to move a point."""

    context: Tensor
    matching: Matching
    values: Tensor
    """Each is multiplied by the weight that balances its target. That weight is the last column."""
    slope: Tensor
    """A learned guess at the map's derivative."""


class Encoding(NamedTuple):
    prompt: Prompt
    caches: list[Cache]
    moved_source: Tensor


class TwoSidedNetwork(nn.Module):
    def __init__(self, layers: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.context = mlp(INVARIANTS, width, width)
        self.neighbourhood = zero_init(nn.Linear(width, 1))
        self.layers: Any = nn.ModuleList(_Layer(width, depth) for depth in range(layers))

    def forward(self, prompt: Prompt, query: Tensor) -> Tensor:
        """The images of the prompt's source, followed by those of the queries."""
        encoding = self.read(prompt)
        return torch.cat([encoding.moved_source, self.move(encoding, query)], dim=1)

    def read(self, prompt: Prompt) -> Encoding:
        context, target = self.context(prompt.invariants), prompt.target
        beta = 4.5 * factor(self.neighbourhood(context)[:, None])
        noise = target - _mean_of_neighbours(prompt, beta / prompt.target_product_size)
        potential = torch.zeros_like(target[:, None, :, 0])
        targets = Targets(noise, target, potential, self._zero_features(target))
        sources, caches = self._start(prompt, prompt.source), []
        for layer in self.layers:
            cache, context, sources, targets = layer.read(prompt, context, sources, targets)
            caches.append(cache)
        return Encoding(prompt, caches, sources.images)

    def move(self, encoding: Encoding, query: Tensor) -> Tensor:
        """Each query is moved on its own, so no query changes another's image."""
        sources = self._start(encoding.prompt, query)
        for layer, cache in zip(self.layers, encoding.caches, strict=True):
            attention = cache.matching.weights(sources)
            sources = layer.correct(encoding.prompt, cache, sources, attention)
        return sources.images

    def _start(self, prompt: Prompt, points: Tensor) -> Sources:
        return Sources(points, points @ prompt.linear, self._zero_features(points))

    def _zero_features(self, points: Tensor) -> Tensor:
        return points.new_zeros(*points.shape[:2], self.width)


class _Layer(nn.Module):
    """`context` has `width` numbers about the whole prompt, which each layer adds to."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.usual_beta = _FIRST_BETA * 1.5**depth
        self.knobs = zero_init(mlp(width, width, 2))
        self.source_filters = _SpectralFilters(width, 2)
        self.target_filters = _SpectralFilters(width, 3)
        self.target_reader = InvariantBlock(width, vectors=4, numbers=1, weights=6)
        self.source_reader = InvariantBlock(width, len(_START), 2 + _MESSAGE, len(_START))
        self.message = nn.Linear(width, _MESSAGE)
        self.next_context = zero_init(mlp(3 * width, width, width))
        self.start = nn.Buffer(torch.tensor(_START), persistent=False)

    def read(
        self, prompt: Prompt, context: Tensor, sources: Sources, targets: Targets
    ) -> tuple[Cache, Tensor, Sources, Targets]:
        identity = torch.eye(prompt.source.shape[2], device=context.device)
        for_queries, slope_in = self.source_filters(prompt.source_spectrum, context) + identity
        for_keys, for_values, slope_out = self.target_filters(prompt.target_spectrum, context)
        beta_logit, share = self.knobs(context)[:, None].split(1, dim=2)
        beta = self.usual_beta * factor(beta_logit) / prompt.product_size
        keys = targets.keys @ (identity + for_keys)
        # The dual potential of the Gaussian map is a good first guess.
        bias = beta * (targets.potential - (keys @ prompt.inverse * keys).sum(2)[:, None] / 2)
        bias = bias + prompt.target_weights.mT.log()
        matching = Matching(for_queries, share.tanh() / 2, beta * keys, bias)
        attention = matching.weights(sources)
        weights = balance(attention, prompt.source_weights.mT, prompt.target_weights.mT).mT

        origins, arrived, scatter = _matched_sources(prompt, attention, weights, sources)
        target = prompt.target
        vectors = torch.stack([target, targets.noise, target - arrived, origins], dim=2)
        features, shares = self.target_reader(targets.features, context, vectors, scatter)
        changes = (shares / 2).tanh().unflatten(2, (2, 3)) @ vectors[:, :, 1:]
        values, next_keys = (target[:, :, None] + changes).unbind(2)
        values, message = values @ (identity + for_values), self.message(normed(features))
        parts = [values, origins, arrived, message]
        parts += [squares(target), torch.ones_like(weights)]
        slope = slope_in @ (slope_out + 0.1 * identity)
        cache = Cache(context, matching, weights * torch.cat(parts, dim=2), slope)

        sources = self.correct(prompt, cache, sources, attention)
        both = prompt.source_weights * sources.features, prompt.target_weights * features
        summary = torch.cat([context, *(each.mean(1) for each in both)], dim=1)
        potential = targets.potential + weights.mT.log() / beta
        targets = Targets(targets.noise, next_keys, potential, features)
        return cache, context + self.next_context(normed(summary)), sources, targets

    def correct(self, prompt: Prompt, cache: Cache, sources: Sources, attention: Tensor) -> Sources:
        points, images, dim = sources.points, sources.images, sources.points.shape[2]
        attended = _weighted_means(attention @ cache.values)
        sizes = [dim, dim, dim, _MESSAGE, 1]
        barycentre, origins, arrived, message, second = attended.split(sizes, dim=2)
        detail = points - origins  # what averaging over the matched targets loses of a point
        candidates = [
            images,
            barycentre - arrived,
            images - arrived,
            detail,
            detail @ prompt.linear,
            detail @ cache.slope,
            points @ prompt.linear - images,
            prompt.offset.expand_as(points),
        ]
        vectors = torch.stack(candidates, dim=2)
        scatter = ((second - squares(barycentre)).abs() + 0.01).log() / 3
        numbers = torch.cat([scatter, (points * images).sum(2, keepdim=True).asinh(), message], 2)
        features, shares = self.source_reader(sources.features, cache.context, vectors, numbers)
        shares = self.start + 1.5 * (shares / 4).tanh()
        return Sources(points, images + (shares[..., None] * vectors).sum(2), features)


class _SpectralFilters(nn.Module):
    """Matrices that scale each principal axis of a sample by a learned function of its variance."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.embed, self.embed_context = nn.Linear(3, 32), nn.Linear(width, 32)
        self.gains = zero_init(mlp(32, 32, count))

    def forward(self, spectrum: Spectrum, context: Tensor) -> Tensor:
        """The result has the shape (count, tasks, dim, dim)."""
        hidden = silu(self.embed(spectrum.features) + self.embed_context(context)[:, None])
        gains = self.gains(hidden).tanh().movedim(2, 0)
        return (spectrum.axes * gains[:, :, None]) @ spectrum.axes.mT


def _matched_sources(
    prompt: Prompt, attention: Tensor, weights: Tensor, sources: Sources
) -> tuple[Tensor, ...]:
    """For each target: the mean of its sources, that of their images, and the images' scatter."""
    shares = prompt.source_weights / (weights.mT @ attention.mT).mT
    parts = [sources.points, sources.images, squares(sources.images), torch.ones_like(shares)]
    # Transposing the small factor, and not the attention, keeps the gradient quick.
    means = _weighted_means(((shares * torch.cat(parts, dim=2)).mT @ attention).mT)
    origins, arrived, second = means.split(sources.points.shape[2], dim=2)
    return origins, arrived, ((second - squares(arrived)).clamp_min(0) + 1e-3).log() / 3


def _mean_of_neighbours(prompt: Prompt, beta: Tensor) -> Tensor:
    """Of each target point, under a Gaussian kernel and without the point itself."""
    points = prompt.target
    bias = prompt.target_weights.log() - beta * squares(points) / 2
    logits = torch.baddbmm(bias.mT, beta * points, points.mT)
    logits.diagonal(dim1=1, dim2=2).fill_(-math.inf)
    return softmax(logits) @ points


def _weighted_means(sums: Tensor) -> Tensor:
    """The last column is the sum of the weights."""
    return sums[..., :-1] / (sums[..., -1:] + 1e-12)
