from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.core.settings import Dimension
from iclops.transport.family import Given, PairFamily
from iclops.transport.pairs.random_pairs import KnownPair, log_uniform, random_pair
from iclops.transport.pairs.tasks import KnownPairs


class Mixtures(PairFamily):
    """For a `two_sided` model: [random pairs of distributions](two-sided.md#method) whose optimal
    map is known."""

    sentence = (
        "a random mixture, and its image under the gradient of a random convex function "
        "(dimension {dim}, modes {modes}, nonlinearity {nonlinearity}; what is not set is drawn "
        "for each pair)"
    )

    dim: Dimension | None = None
    """The dimension of the samples. By default it is drawn for each task, from 1 to 160."""
    modes: Annotated[int, Field(ge=1, le=64)] | None = None
    """The number of modes of the random mixture. By default it is drawn for each task, from 1 to
    12."""
    nonlinearity: Annotated[float, Field(ge=0, le=1)] | None = None
    """The weight of the optimal map's nonlinear part, from 0 (a linear map) to 1. By default it is
    drawn for each task."""

    @property
    def map_is_known(self) -> bool:
        return True

    def tasks(self, split: str, seed: int, given: Given) -> KnownPairs:
        return KnownPairs(self._pair, self._dimension, seed, split)

    def _dimension(self, rng: np.random.Generator) -> int:
        return self.dim or round(log_uniform(rng, 1, 160))

    def _pair(self, rng: np.random.Generator, dim: int | None) -> KnownPair:
        modes, nonlinearity = round(log_uniform(rng, 0.6, 12)), rng.beta(1, 0.8)
        if self.nonlinearity is not None:
            nonlinearity = self.nonlinearity
        return random_pair(rng, dim or self._dimension(rng), self.modes or modes, nonlinearity)
