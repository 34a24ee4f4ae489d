"""A network that removes a batch effect, whatever the shares of the clusters.

It chooses a shift of the whole source, and then each layer refines the move of every centroid:

1. **Match** the source with the target by unbalanced Sinkhorn steps. The network sets how sharp the
   match is, and how much mass it may leave unmatched.
2. The **pull** on a centroid is the mean of its matches, less the same for the source matched with
   itself. So a cluster that lies on its counterpart feels none, whatever their masses.
3. **Smooth** the pulls by Gaussian-process regression. The network sets the kernel, and how far
   each pull is trusted. A cluster without a counterpart then moves as the others do.

Points have the shape (tasks, points, dim), and the dimension is free.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from iclops.transport.align.centroids import Side
from iclops.transport.align.matching import KERNEL_KNOBS, Match, column_slopes, match, smoothed
from iclops.transport.align.prompt import INVARIANTS, SHIFT_FEATURES, Prompt
from iclops.transport.models._invariant import (
    InvariantBlock,
    factor,
    mlp,
    normed,
    softmax,
    squared_distances,
    squares,
    zero_init,
)

_LAYERS, _WIDTH = 4, 64
_MESSAGE = 8  # numbers that a centroid passes to its neighbours
# Before training, a layer follows the pull of its sharp match, and half that of its blurred one.
_START = (1.0, 0.0, 0.0, 0.5, 0.0, 0.0, 0.0)


class Field(NamedTuple):
    """The correction at the source's centroids, and how it extends to any row."""

    source: Side
    moves: Tensor
    matched: Tensor
    """The log-odds that a centroid has a counterpart in the target."""
    sharpness: Tensor
    slopes: Tensor
    """In each column, the derivative of the move, by which a row's differs from its centroids'."""

    def at(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The moves of these rows, and the log-odds that they have a counterpart."""
        centres = self.source.points
        bias = self.source.mass.log()[:, None] - self.sharpness * squares(centres).mT / 2
        weights = softmax(torch.baddbmm(bias, self.sharpness * rows, centres.mT))
        moves = weights @ (self.moves - self.slopes * centres) + self.slopes * rows
        return moves, (weights @ self.matched)[..., 0]


class _State(NamedTuple):
    moves: Tensor
    context: Tensor
    """Numbers about the whole prompt."""
    features: Tensor
    presence: Tensor
    """The logarithm of the target's mass near a centroid, over the source's."""


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.context = mlp(INVARIANTS, _WIDTH, _WIDTH)
        self.shift_reader = mlp(SHIFT_FEATURES + INVARIANTS, _WIDTH, _WIDTH)
        self.shift_judge = zero_init(mlp(3 * _WIDTH, _WIDTH, 1))
        self.shift_context = zero_init(nn.Linear(2 * _WIDTH, _WIDTH))
        self.layers: Any = nn.ModuleList(_Layer(depth) for depth in range(_LAYERS))
        self.matched = zero_init(mlp(2 * _WIDTH, _WIDTH, 1))
        self.extension = zero_init(mlp(_WIDTH, _WIDTH, 4))

    def forward(self, prompt: Prompt) -> tuple[Field, Tensor]:
        """The correction, and the log-odds of the prompt's shifts."""
        odds, state = self._start(prompt)
        for layer in self.layers:
            state = layer(prompt, state)
        source, context = prompt.source, normed(state.context)[:, None]
        both = torch.cat([normed(state.features), context.expand_as(state.features)], dim=2)
        matched = self.matched(both) + 3 + state.presence.clamp(-6, 0)
        sharpness, by_moves, by_scatter, by_size = self.extension(context).split(1, dim=2)
        start, end = (side.mean(side.scatter) for side in (source, prompt.target))
        floor = 1e-3 * prompt.spacing
        gains = ((end[:, None] + floor) / (start[:, None] + floor)).log().tanh() / 2
        slopes = by_moves * column_slopes(source, source.mass[..., None], state.moves)
        slopes = slopes + by_scatter * gains + by_size * gains.mean(2, keepdim=True)
        sharpness = 4 * factor(sharpness) / prompt.spacing
        return Field(source, state.moves, matched, sharpness, slopes), odds

    def _start(self, prompt: Prompt) -> tuple[Tensor, _State]:
        given, points = prompt.shift_features, prompt.source.points
        invariants = prompt.invariants[:, None].expand(-1, given.shape[1], -1)
        own = self.shift_reader(torch.cat([given, invariants], dim=2))
        compared = torch.cat([own, own.amax(1, keepdim=True) - own, own[:, :1] - own], dim=2)
        # Before training, the shortest shift wins.
        odds = self.shift_judge(compared)[..., 0] - given[..., 0] / 4
        best = torch.arange(len(odds), device=odds.device), odds.argmax(1)
        context = self.context(prompt.invariants)
        context = context + self.shift_context(torch.cat([own[best], own[:, 0]], dim=1))
        features = points.new_zeros(*points.shape[:2], _WIDTH)
        moves = prompt.shifts[best][:, None].expand_as(points)
        return odds, _State(moves, context, features, features[..., :1])


class _Layer(nn.Module):
    """It matches twice, once sharply and once with more blur."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.blurs = 0.5 * 0.6**depth, 0.5 * 0.6**depth + 0.4
        self.knobs = zero_init(mlp(_WIDTH, _WIDTH, 4))
        self.message = nn.Linear(_WIDTH, _MESSAGE)
        self.reader = InvariantBlock(_WIDTH, len(_START) + 1, 25 + 2 * _MESSAGE, len(_START) + 2)
        self.next_context = zero_init(mlp(3 * _WIDTH, _WIDTH, _WIDTH))
        self.kernel = zero_init(mlp(_WIDTH, _WIDTH, KERNEL_KNOBS + 1))
        self.start = nn.Buffer(torch.tensor(_START), persistent=False)

    def forward(self, prompt: Prompt, state: _State) -> _State:
        target, spacing, moves = prompt.target, prompt.spacing, state.moves
        source = prompt.source._replace(points=prompt.source.points + moves)
        to_target = squared_distances(source.points, target.points)
        to_source = squared_distances(source.points, source.points)
        of_target, of_source = (_mass_and_scatter(side, spacing) for side in (target, source))
        knobs = self.knobs(normed(state.context))[:, None, :, None].unbind(2)
        message = self.message(normed(state.features))
        lengths = to_target.amin(2, keepdim=True), squares(moves - prompt.unmoved)
        numbers = [of_source, _log(squares(source.points)), *(_log(x / spacing) for x in lengths)]
        vectors, presences = [], []
        for blur, sharpness, balance in zip(self.blurs, knobs[::2], knobs[1::2], strict=True):
            epsilon = spacing ** (1 - blur) * 0.3**blur * factor(sharpness)
            theirs = match(source, target, to_target / epsilon, balance.sigmoid(), of_target)
            ours = match(source, source, to_source / epsilon, balance.sigmoid(), of_source)
            presences.append(theirs.density - ours.density)
            pull, near = theirs.centre - ours.centre, presences[-1].clamp(-20, 0).exp()
            sums = ours.weights @ torch.cat([near * pull, near, message], dim=2)
            around, total, heard = sums.split([pull.shape[2], 1, _MESSAGE], dim=2)
            vectors += [pull, around / (total + 1e-6), (ours.centre - source.points) / 4]
            numbers += [*_compared(theirs, ours, epsilon), _log(total), heard]
        usual = source.mean(moves)[:, None]
        vectors += [moves - usual, (usual - prompt.unmoved).tanh().expand_as(moves)]
        stacked = torch.stack(vectors, dim=2)
        features, outputs = self.reader(
            state.features,
            state.context,
            stacked / spacing[..., None].sqrt(),
            torch.cat(numbers, 2),
        )
        summary = torch.cat([state.context, source.mean(features), features.mean(1)], dim=1)
        context = state.context + self.next_context(normed(summary))

        shares, trust, kept = (outputs / 3).tanh().split([len(_START), 1, 1], dim=2)
        seen = moves + ((self.start + 2 * shares)[..., None] * stacked[:, :, :-1]).sum(2)
        trust = source.mass[..., None] * (presences[0].clamp(-8, 0) / 2 + 6 * trust).exp()
        knobs, doubt = self.kernel(normed(context))[:, None].split(KERNEL_KNOBS, dim=2)
        moves = smoothed(prompt.source, spacing, seen, trust, knobs).lerp(seen, kept)
        # A small move of all rows may be sampling noise, and then shrinks.
        common = source.mean(moves)[:, None] - prompt.unmoved
        moves = moves - (2 * doubt - 3).sigmoid() * common / (1 + squares(common) / spacing)
        return _State(moves, context, features, presences[0])


def _mass_and_scatter(side: Side, spacing: Tensor) -> Tensor:
    """The two features of each centroid that a match averages."""
    sizes = [side.mass.shape[1] * side.mass[..., None], side.scatter.sum(2, keepdim=True) / spacing]
    return 2 * _log(torch.cat(sizes, dim=2))


def _compared(theirs: Match, ours: Match, epsilon: Tensor) -> list[Tensor]:
    """Nine numbers on how a centroid's match with the target differs from that with the source."""
    masses = theirs.density - ours.density, ours.density + 3, theirs.sent - ours.sent
    scatter = _log(ours.scatter / epsilon)
    return [
        *(each.asinh().clamp(-5, 5) / 1.5 for each in masses),
        scatter,
        3 * (_log(theirs.scatter / epsilon) - scatter),
        2 * (theirs.features - ours.features),
        _log(squares(theirs.centre - ours.centre) / epsilon),
        _log(epsilon).expand_as(scatter),
    ]


def _log(positive: Tensor) -> Tensor:
    return (positive + 1e-2).log() / 2
