"""A multi-layer linear transformer, computed from a prompt's moments.

Each layer attends over the prompt's tokens (xⱼ, yⱼ) and updates every token, the query included:

    y ← y − η · mean(yⱼ xⱼᵀ) x          a gradient step on the labels
    x ← α · (x − γ · mean(xⱼ xⱼᵀ) x)    a Newton-Schulz step on the covariates

The prediction is minus the query's label. Every matrix here is a polynomial in the prompt's
covariance, so the whole stack is a recursion on that matrix's eigenvalues. With 0 < η < 2,
0 < γ < 1 and α as below, a spectrum in [0, 1] stays there: training cannot make it unstable.
"""

import math

import torch
from torch import Tensor, nn

from iclops.systems.network_training import Moments

_HEADROOM = 1.2


class DeepNetwork(nn.Module):
    def __init__(self, layers: int, normalize: bool) -> None:
        super().__init__()
        self.normalize = normalize
        self.label_steps = nn.Parameter(torch.zeros(layers))
        self.covariate_steps = nn.Parameter(torch.full((layers,), -math.log(2)))
        self.ceiling = nn.Buffer(torch.ones(()))

    def calibrate(self, moments: Moments) -> None:
        """Without `normalize`, the spectrum is scaled by a constant taken from training prompts."""
        top = torch.linalg.eigvalsh(moments.xx).max() * _HEADROOM
        self.ceiling.copy_(torch.maximum(self.ceiling, top))

    def coefficients(self) -> tuple[Tensor, Tensor, Tensor]:
        """η, γ and α² of each layer. They start at 1, ⅓ and 9/4."""
        eta, gamma = 2 * self.label_steps.sigmoid(), self.covariate_steps.sigmoid()
        peak = (1 / (3 * gamma)).clamp_max(1)
        return eta, gamma, 1 / (peak * (1 - gamma * peak) ** 2)

    def forward(self, moments: Moments, query: Tensor) -> Tensor:
        spectrum, axes = torch.linalg.eigh(moments.xx)
        # Directions that the prompt does not span hold only rounding error, which layers amplify.
        spanned = spectrum > 1e-14 * spectrum[:, -1:]
        norm = spectrum.norm(dim=-1, keepdim=True).clamp_min(1e-300)
        stretch = spanned / (norm if self.normalize else self.ceiling)
        gain, residual = torch.zeros_like(spectrum), torch.ones_like(spectrum)
        for eta, gamma, alpha_squared in zip(*self.coefficients(), strict=True):
            current = stretch * spectrum
            gain = gain + eta * residual * stretch
            residual = residual * (1 - eta * current)
            stretch = stretch * alpha_squared * (1 - gamma * current) ** 2
        return (query @ axes * gain[:, None]) @ (moments.yx @ axes).mT
