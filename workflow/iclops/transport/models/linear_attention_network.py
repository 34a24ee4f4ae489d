"""Equation 13 of the transport paper: a pointwise layer, then one linear attention layer."""

import torch
from torch import Tensor, nn


def _on_columns(layer: nn.Module, columns: Tensor) -> Tensor:
    assert isinstance(layer, nn.Linear)
    return torch.addmm(layer.bias[:, None], layer.weight, columns)


class LinearAttentionNetwork(nn.Module):
    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(dim, width), nn.ReLU(True), nn.Linear(width, dim))
        self.mixing = nn.Parameter(torch.eye(dim))

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        # With one point a column, these thin products are several times quicker on a CPU.
        inner, activation, outer = self.features
        hidden = activation(_on_columns(inner, target.flatten(0, 1).T))
        features = _on_columns(outer, hidden).unflatten(1, target.shape[:2]).transpose(0, 1)
        moment = features @ features.mT / target.shape[1]
        return query @ (self.mixing @ moment @ self.mixing.T)
