"""Random pairs of batches, for which the batch effect is known.

Both batches draw their rows from the same random types, each with its own shares, and either may
lack some. The second batch then suffers a random effect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iclops.transport.pairs.random_pairs import log_uniform

MOST_COLUMNS = 50
_PILOT = 256  # rows from which an effect takes its sizes

Types = Callable[[np.random.Generator, np.ndarray], np.ndarray]
"""Draws one row for each of the given types."""
Effect = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(rows, their types) → the rows as the second batch measures them."""


class Rows(NamedTuple):
    points: np.ndarray
    counterparts: np.ndarray
    """The same rows, had they been measured in the other batch."""
    types: np.ndarray


@dataclass(frozen=True)
class Batches:
    types: Types
    shares: np.ndarray
    """Of the shape (2, types)."""
    effect: Effect
    width: float
    """The root mean square of a row's distance from the mean of its type."""

    def sample(self, rng: np.random.Generator, batch: int, count: int) -> Rows:
        types = rng.choice(self.shares.shape[1], count, p=self.shares[batch])
        clean = self.types(rng, types)
        both = clean, self.effect(clean, types)
        return Rows(both[batch], both[1 - batch], types)


def random_batches(rng: np.random.Generator, dim: int) -> Batches:
    are_unrelated = rng.random() < 0.1
    count = round(log_uniform(rng, 1, 24))
    if are_unrelated:
        count = 2 if rng.random() < 0.3 else max(2, count)
    parents = (rng.random(count) * np.arange(count)).astype(int)
    family = _markers if rng.random() < 0.35 else _components if rng.random() < 0.65 else _blobs
    types = family(rng, dim, parents)
    shares = _shares(rng, parents, are_unrelated)
    chosen = rng.integers(count, size=_PILOT)
    pilot, again = types(rng, chosen), types(rng, chosen)
    width = np.sqrt(np.square(pilot - again).sum(axis=1).mean() / 2) + 0.1
    effect = _effect(rng, pilot, width, parents)
    # Two lone clusters that lie far apart give no sign of being the same. A pattern of them does.
    shared = pilot[(shares.min(axis=0) > 0.04)[chosen]]
    has_pattern = len(shared) > 1 and shared.var(axis=0).sum() > 2 * width**2
    if rng.random() < (0.7 if are_unrelated else 0.25 * has_pattern):
        size = np.sqrt(pilot.var(axis=0).mean()) * log_uniform(rng, 0.3, 100)
        offset = size * rng.standard_normal(dim)
        return Batches(types, shares, lambda rows, kinds: effect(rows, kinds) + offset, width)
    return Batches(types, shares, effect, width)


def _inherited(parents: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each type's step, added to those of its ancestors."""
    sums = steps.copy()
    for child in range(1, len(parents)):
        sums[child] += sums[parents[child]]
    return sums


def _shares(rng: np.random.Generator, parents: np.ndarray, are_unrelated: bool) -> np.ndarray:
    count = len(parents)
    usual = rng.uniform(0, 1.5) * rng.standard_normal(count)
    own = rng.standard_normal((count, 2)) * rng.exponential(size=(count, 1)) ** 0.5
    changes = own + rng.uniform(0, 0.7) * _inherited(parents, rng.standard_normal((count, 2)))
    shares = np.exp(usual + (rng.random() > 0.12) * log_uniform(rng, 0.1, 1.2) * changes.T)
    if are_unrelated:
        is_first = rng.permutation(count) < rng.integers(1, count)
        shares *= [is_first, ~is_first]
    else:
        lacks = rng.random((2, count)) < (rng.random((2, 1)) < 0.35) * rng.beta(1.2, 2.5, (2, 1))
        lacks[:, rng.integers(count)] = False
        shares[lacks] = 0
    return shares / shares.sum(axis=1, keepdims=True)


def _blobs(rng: np.random.Generator, dim: int, parents: np.ndarray) -> Types:
    """Gaussians, round or not, at independent places."""
    count = len(parents)
    apart = log_uniform(rng, 3, 20) * max(count ** (1 / dim) / 2, dim**0.25 / 1.5, 1)
    centres = apart / np.sqrt(2 * dim) * rng.standard_normal((count, dim))
    if rng.random() < 0.25:
        centres[:, rng.integers(1, 4) :] = 0
        centres *= apart / np.sqrt(2 * np.square(centres).sum(axis=1).mean())
    widths = np.exp(max(0, rng.uniform(-0.4, 0.5)) * rng.standard_normal((count, dim)))
    widths *= np.exp(max(0, rng.uniform(-0.4, 0.4)) * rng.standard_normal((count, 1)))
    return lambda rng, kinds: centres[kinds] + widths[kinds] * _noise(rng, kinds, dim)


def _markers(rng: np.random.Generator, dim: int, parents: np.ndarray) -> Types:
    """As in cytometry: each column is low or high, and related types differ in few columns."""
    count = len(parents)
    flips = rng.random((count, dim)) < rng.uniform(0, 0.2)
    flips[np.arange(count), rng.integers(dim, size=count)] = True
    flips[0] = rng.random(dim) < 0.5
    is_high = _inherited(parents, flips.astype(int)) % 2
    heights = log_uniform(rng, 2.5, 8) * np.exp(0.4 * rng.standard_normal(dim))
    centres = heights * is_high + rng.uniform(0, 0.8) * rng.standard_normal((count, dim))
    widths = np.exp(0.3 * rng.standard_normal((2, dim)))[is_high, np.arange(dim)]
    widths *= np.exp(rng.uniform(0, 0.25) * rng.standard_normal((count, dim)))
    # The rows trail off towards the other level, so that neighbouring types run into each other.
    trails = (1 - 2 * is_high) * heights * rng.uniform(0, 0.25) * rng.random((count, dim))
    factors = rng.uniform(0, 0.6) * rng.standard_normal((count, 2, dim))
    scales = np.exp(rng.uniform(0, 0.4) * rng.standard_normal(dim))
    floor = rng.uniform(-1.5, 0) if rng.random() < 0.15 else -np.inf  # a limit of detection

    def sample(rng: np.random.Generator, kinds: np.ndarray) -> np.ndarray:
        noise = _noise(rng, kinds, dim) + _along(_noise(rng, kinds, 2), factors[kinds])
        trail = trails[kinds] * (rng.standard_exponential(noise.shape) - 1)
        return scales * np.maximum(centres[kinds] + widths[kinds] * noise + trail, floor)

    return sample


def _components(rng: np.random.Generator, dim: int, parents: np.ndarray) -> Types:
    """As in principal components: a tree of long, bent types, some joined to their parents."""
    count = len(parents)
    decay = np.arange(1, dim + 1) ** -max(0.0, rng.uniform(-0.2, 1))
    decay /= np.linalg.norm(decay)
    lengths = log_uniform(rng, 3, 25) * np.exp(0.6 * rng.standard_normal((count, 1)))
    centres = _inherited(parents, lengths * decay * rng.standard_normal((count, dim)))
    sizes = log_uniform(rng, 0.5, 5) * rng.exponential(size=(count, 4, 1)) ** 0.5
    factors = sizes * (decay / dim**0.5) ** 0.5 * rng.standard_normal((count, 4, dim))
    own = rng.random()  # the rest of a shape is common to all types, as the cell cycle is
    factors = np.sqrt(own) * factors + np.sqrt(1 - own) * factors[0]
    paths = (centres[parents] - centres) * (rng.random((count, 1)) < rng.uniform(-0.7, 0.9))
    widths = np.exp(rng.uniform(0, 0.35) * rng.standard_normal((count, 1)))
    widths = widths * (decay * dim**0.5) ** rng.uniform(0, 0.5)
    bend, tails = rng.uniform(0, 0.4), max(0, rng.uniform(-0.1, 0.35))

    def sample(rng: np.random.Generator, kinds: np.ndarray) -> np.ndarray:
        latent = _noise(rng, kinds, 4)
        latent[:, 2:] += bend * (latent[:, 1:3] ** 2 - 1)
        spread = widths[kinds] * _noise(rng, kinds, dim) + _along(latent, factors[kinds])
        spread *= np.exp(tails * _noise(rng, kinds, 1))
        return centres[kinds] + paths[kinds] * rng.random((len(kinds), 1)) ** 2 + spread

    return sample


def _noise(rng: np.random.Generator, kinds: np.ndarray, dim: int) -> np.ndarray:
    return rng.standard_normal((len(kinds), dim), np.float32)


def _along(latent: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nkd->nd", latent, factors)


def _effect(
    rng: np.random.Generator, pilot: np.ndarray, width: float, parents: np.ndarray
) -> Effect:
    """A shift of all rows and of each type, and for each column a gain, a curve and spillover."""
    if rng.random() < 0.08:
        return lambda rows, kinds: rows
    count, dim = len(parents), pilot.shape[1]
    centre, spreads = pilot.mean(axis=0), pilot.std(axis=0) + 0.01 * width
    strength = log_uniform(rng, 0.2, 1.3)

    def size(chance: float, low: float, high: float) -> float:
        return (rng.random() < chance) * strength * log_uniform(rng, low, high)

    directions = spreads ** rng.random()
    directions *= width / np.linalg.norm(directions)
    steps = rng.standard_normal((count, dim))
    steps += rng.random() * _inherited(parents, rng.standard_normal((count, dim)))
    shifts = size(0.95, 0.2, 2.5) * rng.standard_normal(dim) + size(0.7, 0.12, 0.7) * steps
    gains = size(0.3, 0.03, 0.25) * rng.standard_normal()
    gains += size(0.6, 0.05, 0.4) * rng.standard_normal(dim)
    spillover = size(0.4, 0.05, 0.4) * rng.standard_normal((dim, dim)) / np.sqrt(dim)
    curves = np.tanh(size(0.45, 0.15, 1) * rng.standard_normal(dim)) / 2
    knees = rng.standard_normal(dim)

    def effect(rows: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        standard = (rows - centre) / spreads
        standard = standard + curves * np.tanh(standard - knees) + standard @ spillover
        return centre + spreads * np.exp(gains) * standard + directions * shifts[kinds]

    return effect
