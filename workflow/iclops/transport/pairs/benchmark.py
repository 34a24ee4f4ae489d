"""The pairs of the Wasserstein-2 benchmark, from *Do Neural Optimal Transport Solvers Work?*

The source is a mixture of three Gaussians. The optimal map is the gradient of the sum of two convex
networks, which the benchmark's makers trained and published.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import celu

from iclops.core.streams import stream
from iclops.core.weights import Arrays, section
from iclops.transport.pairs.random_pairs import KnownPair, Sampler, standardised

_MODES, _SPREAD = 3, 0.4
_PILOT = 2**14  # source samples from which the target is centred and scaled


def benchmark_pair(dim: int, weights: Arrays) -> KnownPair:
    networks = [
        {key: torch.tensor(value) for key, value in section(name, weights).items()}
        for name in ("first", "second")
    ]

    @torch.enable_grad()
    def gradient(points: np.ndarray) -> np.ndarray:
        x = torch.tensor(points, dtype=torch.float32, requires_grad=True)
        potentials = [_potential(network, x).sum() for network in networks]
        return torch.autograd.grad(potentials, x)[0].double().numpy()

    source = _source(dim)
    return KnownPair(source, standardised(gradient, source(stream(0, "pilot"), _PILOT)))


def _source(dim: int) -> Sampler:
    """The published networks were trained for this very draw, of NumPy's older generator."""
    published = np.random.RandomState(0)
    centres = np.stack([published.choice(_MODES, _MODES, replace=False) - 1 for _ in range(dim)], 1)
    shapes = published.normal(size=(_MODES, dim, dim))
    shapes *= _SPREAD / np.linalg.norm(shapes, axis=2, keepdims=True)
    scale = np.sqrt(np.mean(centres**2) + _SPREAD**2)

    def sample(rng: np.random.Generator, count: int) -> np.ndarray:
        points, chosen = rng.standard_normal((count, dim)), rng.integers(_MODES, size=count)
        for mode in range(_MODES):
            points[chosen == mode] = centres[mode] + points[chosen == mode] @ shapes[mode].T
        return points / scale

    return sample


def _potential(weights: dict[str, Tensor], x: Tensor) -> Tensor:
    """Three layers, each of which adds a convex quadratic of x."""

    def quadratic(layer: int) -> Tensor:
        root, slope, bias = (
            weights[f"quadratic_layers.{layer}.{part}"]
            for part in ("quadratic_decomposed", "weight", "bias")
        )
        return (x @ root[:, 0]).square() + x @ slope.T + bias

    hidden = quadratic(0)
    for layer in (1, 2):
        hidden = celu(hidden @ weights[f"convex_layers.{layer - 1}.weight"].T + quadratic(layer))
    return hidden @ weights["final_layer.weight"][0] + 0.005 * x.square().sum(dim=1)
