"""A family of operators on a 2-D grid, and a network of one's own."""

import numpy as np
import torch
from torch import nn

import iclops


class Stirring(iclops.OperatorFamily):
    """A dye drifts and spreads on a periodic square. A task is one velocity and diffusivity."""

    size: int = 16
    grid_axes: int = 2
    periodic: bool = True
    symmetries: tuple = ("shift", "reflect", "negate")

    def trajectory(self, rng, count):
        kx, ky = np.meshgrid(*2 * [np.fft.fftfreq(self.size, 1 / self.size)], indexing="ij")
        (vx, vy), diffusivity = rng.uniform(-0.4, 0.4, 2), rng.uniform(0, 0.02)
        start = np.fft.fft2(rng.standard_normal(kx.shape)) * np.exp(-(kx**2 + ky**2) / 8)
        rate = -1j * (vx * kx + vy * ky) - diffusivity * (kx**2 + ky**2)
        return np.fft.ifft2(start * np.exp(rate * np.arange(count)[:, None, None])).real


class Spectral(iclops.OperatorModel):
    """Fits a factor to each Fourier mode of the prompt's pairs, and learns how far to trust it."""

    def build(self, layout):
        return SpectralNetwork(layout.grid)


class SpectralNetwork(nn.Module):
    def __init__(self, grid):
        super().__init__()
        self.log_penalty = nn.Parameter(torch.zeros(grid))

    def forward(self, inputs, outputs, query):
        x, y, asked = (torch.fft.fft2(each) for each in (inputs, outputs, query))
        penalty = (10 * self.log_penalty).exp()
        factor = (y * x.conj()).sum(1, True) / (x.abs().square().sum(1, True) + penalty)
        return torch.fft.ifft2(factor * asked).real
