"""Equation 13 of the transport paper: a pointwise layer, then one linear attention layer."""

import torch
from torch import Tensor, nn


class LinearAttentionNetwork(nn.Module):
    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(dim, width), nn.ReLU(True), nn.Linear(width, dim))
        self.mixing = nn.Parameter(torch.eye(dim))

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        features = self.features(target)
        moment = features.mT @ features / target.shape[1]
        return query @ (self.mixing @ moment @ self.mixing.T)
