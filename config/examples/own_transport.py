"""A task family, a model and a baseline for transport."""

import numpy as np
import torch

import iclops


class Skewed(iclops.TransportFamily):
    optimal = True  # push is increasing in each coordinate, so it is the optimal map

    def draw(self, rng):
        return {"skew": rng.uniform(0.1, 0.5, self.dim), "shift": rng.normal(0, 1, self.dim)}

    def push(self, task, noise):
        return task["shift"] + np.expm1(task["skew"] * noise) / task["skew"]


class Rescale(iclops.TransportModel):
    def build(self, dim):
        return Affine()


class Affine(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, source, target, query):
        return target.mean(1, keepdim=True) + self.gain * target.std(1, keepdim=True) * query


def translate(source, target, query):
    return query + target.mean(axis=0) - source.mean(axis=0)
