"""A task family, a model and a baseline for linear systems."""

import numpy as np
import torch

import iclops


class Tridiagonal(iclops.SystemFamily):
    coupling: float = 0.5  # a setting, which the config can set, sweep and shift

    def matrix(self, rng):
        beside = self.coupling * rng.uniform(-1, 1, self.dim - 1)
        return np.diag(rng.uniform(2, 3, self.dim)) + np.diag(beside, 1) + np.diag(beside, -1)


class Richardson(iclops.SystemModel):
    iterations: int = 3

    def build(self, dim):
        return Steps(self.iterations)


class Steps(torch.nn.Module):
    def __init__(self, count):
        super().__init__()
        self.sizes = torch.nn.Parameter(torch.linspace(0.4, 0.6, count))

    def forward(self, moments, query):
        solution = torch.zeros_like(query)
        for size in self.sizes:
            solution = solution + size * (query - solution @ moments.xx)
        return solution @ moments.yx.mT


def nearest_pair(inputs, outputs, query):
    distances = np.linalg.norm(query[:, None] - inputs, axis=2)
    return outputs[distances.argmin(axis=1)]
