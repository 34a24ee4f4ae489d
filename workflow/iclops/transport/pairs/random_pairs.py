"""Random pairs of distributions whose optimal map is known.

The source is a random mixture. The map is a sum of gradients of random convex functions, and so is
optimal between the source and its image (Brenier's theorem). That image is the target.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Field = Callable[[np.ndarray], np.ndarray]
"""A function from points to points, both of shape (count, dim)."""
Sampler = Callable[[np.random.Generator, int], np.ndarray]

_PILOT = 512  # source samples from which a pair's parts are centred and scaled


@dataclass(frozen=True)
class KnownPair:
    """A source, and the optimal map that takes it to the target."""

    sample_source: Sampler
    optimal_map: Field
    backwards: bool = False
    """Whether the two sides change places. The inverse of an optimal map is optimal too."""

    def matched(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Source samples, and where the optimal map takes each."""
        points = self.sample_source(rng, count)
        images = self.optimal_map(points)
        return (images, points) if self.backwards else (points, images)


def random_pair(rng: np.random.Generator, dim: int, modes: int, nonlinearity: float) -> KnownPair:
    """`nonlinearity`, from 0 to 1, is the weight of the map's curved part."""
    mixture = _mixture(rng, dim, modes)
    pilot = mixture(rng, _PILOT)
    standard = standardised(lambda points: points, pilot)
    pilot = standard(pilot)
    # Only in few dimensions can a sample tell a map as sharp as that between two mixtures.
    is_sharp = nonlinearity > 0.6 and rng.random() < 1.6 / dim
    kinds = [_onto_mixture] if is_sharp else [_clustering, _clustering, _ridges]
    parts = [
        standardised(kinds[rng.integers(len(kinds))](rng, pilot), pilot)
        for _ in range(rng.integers(1, 4))
    ]
    nonlinearity **= 0.1 if is_sharp else 1
    weights = nonlinearity * rng.dirichlet(np.full(len(parts), 4))
    linear = standardised(_stretch(rng, dim), pilot)

    def bend(points: np.ndarray) -> np.ndarray:
        curved = sum(weight * part(points) for weight, part in zip(weights, parts, strict=True))
        return (1 - nonlinearity) * linear(points) + curved

    # The two sides range from nearly alike in centre and size to far apart.
    shape, apart = standardised(bend, pilot), log_uniform(rng, 0.01, 3)
    shift, scale = apart * rng.standard_normal(dim), np.exp(apart * rng.normal(0, 0.5))
    return KnownPair(
        lambda rng, count: standard(mixture(rng, count)),
        lambda points: shift + scale * shape(points),
        backwards=nonlinearity < 0.7 and rng.random() < 0.3,
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardised(field: Field, pilot: np.ndarray) -> Field:
    """The field, shifted and scaled so that its values have mean 0 and a mean variance of 1."""
    values = field(pilot)
    centre, scale = values.mean(axis=0), np.sqrt(values.var(axis=0).mean()) + 1e-9
    return lambda points: (field(points) - centre) / scale


def _mixture(rng: np.random.Generator, dim: int, modes: int) -> Sampler:
    """Modes of unequal weight, size and shape, with light, Gaussian or heavy tails."""
    shares = rng.dirichlet(np.full(modes, log_uniform(rng, 1, 30)))
    centres = log_uniform(rng, 0.4, 4) * rng.standard_normal((modes, dim))
    own = min(1.0, rng.uniform(0, 1.3))  # how much of a mode's shape is its own
    shapes = np.sqrt(own / dim) * rng.standard_normal((modes, dim, dim), np.float32)
    shapes += np.sqrt(1 - own) * np.eye(dim)
    shapes *= np.exp(rng.uniform(0, 0.5) * rng.standard_normal((modes, 1, 1)))
    decay = max(0.0, rng.uniform(-0.8, 1)) * (1 + 2 / dim)
    widths = np.arange(1, dim + 1) ** -decay
    tails = rng.choice(["light", "gaussian", "heavy"], p=[0.15, 0.6, 0.25])
    freedom = log_uniform(rng, 4, 20)

    def sample(rng: np.random.Generator, count: int) -> np.ndarray:
        if tails == "light":
            points = rng.uniform(-np.sqrt(3), np.sqrt(3), (count, dim))
        else:
            points = rng.standard_normal((count, dim))
        if tails == "heavy":
            points /= np.sqrt(rng.chisquare(freedom, (count, 1)) / freedom)
        chosen = rng.choice(modes, count, p=shares)
        for mode in range(modes):
            points[chosen == mode] = centres[mode] + points[chosen == mode] @ shapes[mode]
        return points * widths

    return sample


def _stretch(rng: np.random.Generator, dim: int) -> Field:
    """The gradient of a convex quadratic."""
    root = np.eye(dim) + log_uniform(rng, 0.03, 1) * rng.standard_normal((dim, dim)) / np.sqrt(dim)
    matrix = root @ root.T
    return lambda points: points @ matrix


def _clustering(rng: np.random.Generator, pilot: np.ndarray) -> Field:
    """A pull towards a few places."""
    places = rng.standard_normal((round(log_uniform(rng, 2, 32)), pilot.shape[1]))
    shares = rng.dirichlet(np.full(len(places), log_uniform(rng, 2, 30)))
    return _attraction(pilot, places - places.mean(axis=0), shares, log_uniform(rng, 1, 12), 1)


def _onto_mixture(rng: np.random.Generator, pilot: np.ndarray) -> Field:
    """The entropic map onto points of another mixture."""
    places = _mixture(rng, pilot.shape[1], int(rng.integers(2, 13)))(rng, 256)
    places = standardised(lambda points: points, places)(places)
    return _attraction(pilot, places, np.full(256, 1 / 256), log_uniform(rng, 10, 60), 4)


def _attraction(
    pilot: np.ndarray, places: np.ndarray, shares: np.ndarray, sharpness: float, rounds: int
) -> Field:
    """The gradient of log Σₖ exp(s uₖ·x + bₖ), which pulls the points towards the places uₖ.

    Rounds of Sinkhorn steps choose the bₖ, so that each place gets about its share of the points.
    """
    slopes = places.T * sharpness / (pilot @ places.T).std()
    offsets = -np.einsum("kd,dk->k", places, slopes) / (2 * places.std())

    def gains(points: np.ndarray) -> np.ndarray:
        logits = points @ slopes + offsets
        found = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
        return found / found.sum(axis=1, keepdims=True)

    for _ in range(rounds):
        kernel, factors = gains(pilot), np.ones(len(places))
        for _ in range(22):
            factors = shares / (kernel.T @ (1 / (kernel @ factors)))
        offsets += np.log(factors)
    return lambda points: gains(points) @ places


def _ridges(rng: np.random.Generator, pilot: np.ndarray) -> Field:
    """The gradient of Σₖ fₖ(uₖ·x) for convex fₖ: steps or kinks, along axes or any direction."""
    dim = pilot.shape[1]
    if rng.random() < 0.4:
        directions = np.diag(rng.choice([-1.0, 1.0], dim))
    else:
        directions = rng.standard_normal((dim, round(log_uniform(rng, 1, 2 * dim + 6))))
    along = pilot @ directions
    starts = along[rng.integers(len(pilot), size=along.shape[1]), np.arange(along.shape[1])]
    slopes = log_uniform(rng, 0.7, 5) / along.std(axis=0)
    heights = rng.exponential(size=len(starts))
    rise = np.tanh if rng.random() < 0.6 else lambda t: t + np.sqrt(1 + t**2)
    return lambda points: (heights * rise((points @ directions - starts) * slopes)) @ directions.T
