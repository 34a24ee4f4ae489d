"""Equation 13 of the transport paper: a pointwise layer, then one linear attention layer."""

import torch
from torch import Tensor, nn


def _on_columns(layer: nn.Module, columns: Tensor) -> Tensor:
    """The first axis of `columns` has the members of a stack, or else the length 1."""
    assert isinstance(layer, nn.Linear)
    weight = layer.weight.expand(len(columns), -1, -1)
    return torch.baddbmm(layer.bias[..., None], weight, columns)


class LinearAttentionNetwork(nn.Module):
    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(dim, width), nn.ReLU(True), nn.Linear(width, dim))
        self.mixing = nn.Parameter(torch.eye(dim))

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        # With one point a column, these thin products are several times quicker on a CPU.
        inner, activation, outer = self.features
        length, dim = target.shape[1:]
        mixing = self.mixing.view(-1, 1, dim, dim)
        hidden = activation(_on_columns(inner, target.reshape(len(mixing), -1, dim).mT))
        features = _on_columns(outer, hidden).unflatten(2, (-1, length)).transpose(1, 2)
        moment = features @ features.mT / length
        return query @ (mixing @ moment @ mixing.mT).flatten(0, 1)
