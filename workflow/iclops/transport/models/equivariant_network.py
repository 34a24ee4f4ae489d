"""A transport network that cannot memorise: it has no weight that points anywhere in space.

It whitens the prompt, balances it against fixed source points (anchors) by Sinkhorn steps, each a
pair of softmax attentions, blends the barycentric map with the identity, and restores the prompt's
mean and covariance. Training sets only how: the blend, and the temperatures and shrinkage as
functions of a few invariants of the prompt.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

ANCHORS = 4096
_TRAINING_ANCHORS = 1024
_INVARIANTS = 3
# Little shrinkage, and plain Sinkhorn steps. The first and last of these pass through a sigmoid.
_START = {"shrinkage": -3.0, "tilt": 0.0, "relaxation": 0.0}
_BLOCK = 2**17  # attention weights that a CPU keeps in its cache


class EquivariantNetwork(nn.Module):
    def __init__(self, dim: int, layers: int) -> None:
        super().__init__()
        self.anchors = nn.Buffer(torch.zeros(ANCHORS, dim))
        self.source_whitener = nn.Buffer(torch.eye(dim))
        log_temperatures = torch.linspace(math.log(1.0), math.log(0.2), layers + 1)
        start = torch.tensor(list(_START.values()))
        self.knobs = nn.Parameter(torch.cat([start, log_temperatures]))
        # One blend for all prompts: only short ones show it clearly, and long ones must inherit it.
        self.blend = nn.Parameter(torch.tensor(math.log(0.8 / 0.2) / 4))
        self.hidden = nn.Sequential(nn.Linear(_INVARIANTS, 16), nn.Tanh())
        self.adjust = nn.Parameter(torch.zeros(16, len(self.knobs)))

    def remember_source(self, samples: Tensor, covariance: Tensor) -> None:
        """The source is the same for every task, so the prompt's source samples are not needed."""
        anchors = samples[:ANCHORS] - samples[:ANCHORS].mean(0)
        self.anchors.copy_(anchors @ _inverse_root(_covariance(anchors[None]))[0])
        self.source_whitener.copy_(_inverse_root(covariance))

    @staticmethod
    def prepare_on_cpu(target: Tensor) -> tuple[Tensor, ...]:
        """The prompt's spectrum and axes. On a GPU, `eigh` would make each step wait for it."""
        return tuple(torch.linalg.eigh(_covariance(target)))

    def forward(self, source: Tensor, target: Tensor, query: Tensor, *prepared: Tensor) -> Tensor:
        length, dim = target.shape[1:]
        mean = target.mean(dim=1, keepdim=True)
        spectrum, axes = prepared or self.prepare_on_cpu(target)
        average = spectrum.mean(-1, keepdim=True).clamp_min(1e-12)
        spectrum = (spectrum / average).clamp_min(1e-6)[:, None]
        target = (target - mean) @ axes / average.sqrt()[:, None]

        controls = self.knobs + self.hidden(_invariants(target, spectrum)) @ self.adjust / 4
        shrinkage, tilt, relaxation, *temperatures = controls[..., None, None].unbind(1)
        shrinkage, blend = shrinkage.sigmoid(), (4 * self.blend).sigmoid()
        variance = (1 - shrinkage) * spectrum + shrinkage
        values = target / variance.sqrt()
        # A tilt of ½ is the Euclidean cost; 0 is the cost in whitened coordinates.
        keys = values * variance**tilt

        anchors: Tensor = self.anchors
        if self.training:
            anchors = anchors[torch.randperm(ANCHORS, device=anchors.device)[:_TRAINING_ANCHORS]]
            anchors = anchors - anchors.mean(0)
            anchors = anchors @ _inverse_root(_covariance(anchors[None]))
        anchors, query = anchors @ axes, query @ self.source_whitener @ axes

        potential = -keys.square().sum(-1)[:, None] / (2 * math.sqrt(dim))
        for temperature in (log_temperature.exp() for log_temperature in temperatures[:-1]):
            weights = _attention(anchors, keys / temperature, potential / temperature)
            marginal: Any = sum(block.sum(1, keepdim=True) for block in weights)
            marginal = marginal * length / anchors.shape[1]
            potential = potential - 2 * relaxation.sigmoid() * temperature * (marginal + 1e-3).log()

        temperature = temperatures[-1].exp()
        keys, potential = keys / temperature, potential / temperature

        def move(points: Tensor) -> Tensor:
            attended = [weights @ values for weights in _attention(points, keys, potential)]
            return blend * torch.cat(attended, dim=1) + (1 - blend) * points

        moved = move(anchors)
        white = move(query) - moved.mean(dim=1, keepdim=True)
        white = white @ _inverse_root(_covariance(moved))
        return mean + (white * (variance * average[:, None]).sqrt()) @ axes.mT


def _attention(points: Tensor, keys: Tensor, bias: Tensor) -> Iterator[Tensor]:
    """The softmax weights of the points over the keys, a block of points at a time."""
    height = max(16, _BLOCK // keys[..., 0].numel()) if points.is_cpu else points.shape[1]
    for block in points.split(height, dim=1):
        # The floor keeps weights from underflowing into slow subnormal numbers.
        yield torch.threshold(torch.baddbmm(bias, block, keys.mT).softmax(-1), 1e-15, 0)


def _covariance(points: Tensor) -> Tensor:
    centred = points - points.mean(dim=1, keepdim=True)
    return centred.mT @ centred / max(1, points.shape[1] - 1)


def _inverse_root(covariance: Tensor) -> Tensor:
    """This takes Newton-Schulz steps, since eigh's gradient fails at equal eigenvalues."""
    identity = torch.eye(covariance.shape[-1], dtype=covariance.dtype, device=covariance.device)
    scale = torch.linalg.matrix_norm(covariance, keepdim=True).clamp_min(1e-12)
    root, inverse = covariance / scale + 1e-6 * identity, identity
    for _ in range(16):
        step = (3 * identity - inverse @ root) / 2
        root, inverse = root @ step, step @ inverse
    return inverse / scale.sqrt()


def _invariants(target: Tensor, spectrum: Tensor) -> Tensor:
    """The prompt's length, its anisotropy, and its kurtosis against that of a Gaussian."""
    length, dim = target.shape[1:]
    anisotropy = spectrum.square().mean((1, 2)).log()
    radii = (target.square() / (spectrum + 0.01)).sum(-1)
    kurtosis = (radii.var(1, correction=0) / (2 * dim) + 0.1).log()
    size = torch.full_like(anisotropy, math.log(length / 64) / 2)
    return torch.stack([size, anisotropy, kurtosis], dim=-1)
