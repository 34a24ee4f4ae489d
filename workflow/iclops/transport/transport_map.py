"""A network together with the change of units that lets one set of defaults suit any tasks."""

from typing import ClassVar, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.method import Builder
from iclops.core.streams import stream
from iclops.core.units import Units, spread
from iclops.core.weights import Arrays
from iclops.training.networks import load_state, of_shape
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source

_FEW_TASKS = 100
_LOPSIDED = 5
TELLING_SAMPLES = 8
"""Fewer samples say too little about a column's spread."""


class Architecture(Builder, Protocol):
    """A `TransportModel`, as its training sees it."""

    standardised: ClassVar[bool]
    is_equivariant: ClassVar[bool]

    def trains_in_stacks(self, dim: int, train: TransportTraining) -> bool: ...


class TransportMap(nn.Module):
    """The map T(query | source, target) of one prompt, in the units of the user's samples.

    The network works in standard units, (x − centre) / scale on each side. An optimal map stays
    optimal under that change. Model files store the buffers under these names.
    """

    def __init__(self, model: Architecture, dim: int) -> None:
        super().__init__()
        self.network, self.is_equivariant = model.build(dim), model.is_equivariant
        self.source_centre = nn.Buffer(torch.zeros(dim))
        self.source_scale = nn.Buffer(torch.ones(()))
        self.target_centre = nn.Buffer(torch.zeros(dim))
        self.target_scale = nn.Buffer(torch.ones(()))
        self.follows_prompt = nn.Buffer(torch.zeros(()))

    def standardise(self, source: Source, pools: Pools, seed: int) -> None:
        mean, covariance = source.moments
        self.source_centre[:] = torch.tensor(mean)
        self.source_scale.fill_(np.sqrt(np.diag(covariance).mean()) or 1.0)
        self.target_centre[:] = torch.tensor(pools.samples.mean(axis=0, dtype=np.float64))
        total = pools.samples.var(axis=0, dtype=np.float64).mean()
        within = np.mean([pool.var(axis=0, ddof=1) for pool in pools])
        # Tasks that lie far apart for their size would have to be placed more precisely than a
        # network learns to, so each is then centred on its own prompt. It can learn a few places.
        scattered = total > (2 if len(pools) > _FEW_TASKS else 1000) * within
        self.follows_prompt.fill_(float(scattered))
        self.target_scale.fill_(np.sqrt(within if scattered else total) or 1.0)
        self.remember_source(source, seed)

    def remember_source(self, source: Source, seed: int) -> None:
        """For a network that keeps its own sample of the source, as the equivariant one does."""
        if remember := getattr(self.network, "remember_source", None):
            samples = torch.tensor(source.sample(stream(seed, "anchors"), 2**14)).float()
            covariance = torch.tensor(source.moments[1]) / self.source_scale**2
            remember(self.from_source(samples), covariance)

    def from_source(self, points: Tensor) -> Tensor:
        return (points - self.source_centre) / self.source_scale

    def from_target(self, points: Tensor) -> Tensor:
        return (points - self.target_centre) / self.target_scale

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        source, query = self.from_source(source), self.from_source(query)
        target = self.from_target(target)
        origin = self.follows_prompt * target.mean(dim=1, keepdim=True)
        moved = of_shape(query.shape, self.network(source, target - origin, query))
        return self.target_centre + self.target_scale * (origin + moved)

    @torch.inference_mode()
    def move(
        self, source: np.ndarray, target: np.ndarray, query: np.ndarray, by_column: bool = False
    ) -> np.ndarray:
        """One task, on arrays of shape (points, dim).

        With `by_column`, an equivariant model evens out columns of very different spread.
        """
        units = self._prompt_units(target, by_column)
        source_, target_, query_ = (
            torch.tensor(points, dtype=torch.float32)[None]
            for points in (source, units.standard(target), query)
        )
        parts = [self(source_, target_, part)[0] for part in query_.split(4096, dim=1)]
        moved = units.restore(torch.cat(parts).numpy().astype(np.float64))
        if not np.isfinite(moved).all():
            raise IclopsError("the model diverged on this prompt: its output is not finite")
        return moved

    def _prompt_units(self, target: np.ndarray, by_column: bool) -> Units:
        """For a model that follows its prompt: units that bring a far one to the training tasks."""
        if not (self.is_equivariant or self.follows_prompt):
            return Units()
        trained = Units(self.target_centre.double().numpy(), self.target_scale.double().numpy())
        varying = (spreads := spread(target))[spreads > 0]
        by_column &= len(target) >= TELLING_SAMPLES and any(
            varying > _LOPSIDED * varying.min(initial=np.inf)
        )
        sides = target, trained.standard(target)
        if not (by_column or any(Units.for_single_precision(side).changes for side in sides)):
            return Units()
        own = Units.of_table([target], by_column)
        scale = own.scale / trained.scale if self.is_equivariant else np.ones(1)
        return Units(own.centre - scale * trained.centre, scale)


def without_anchors(weights: Arrays) -> Arrays:
    """The equivariant network's anchors are rows of the source. `remember_source` restores them."""
    name = "network.anchors"
    return weights | {name: np.zeros_like(weights[name])} if name in weights else weights


def restore(model: Architecture, weights: Arrays) -> TransportMap:
    return load_state(TransportMap(model, len(weights["source_centre"])), weights)
