"""Equation 13 of the transport paper: a pointwise layer, then one linear attention layer."""

import torch
from torch import Tensor, nn

from iclops.transport.models._pointwise import Pointwise

_MOST_COMPILED = 4  # coordinates; with more, matrix products are the quicker


class LinearAttentionNetwork(nn.Module):
    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Linear(dim, width), nn.ReLU(), nn.Linear(width, dim))
        self.mixing = nn.Parameter(torch.eye(dim))

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        length, dim = target.shape[1:]
        mixing = self.mixing.view(-1, dim, dim)  # the first axis has the members of a stack
        columns = self._features(target.reshape(len(mixing), -1, dim).mT)
        # With one layout for any number of members, the products round alike in any company.
        features = columns.unflatten(2, (-1, length)).transpose(1, 2).flatten(0, 1).contiguous()
        mixing = mixing.repeat_interleave(len(target) // len(mixing), dim=0)
        return query @ (mixing @ (features @ features.mT / length) @ mixing.mT)

    def _features(self, columns: Tensor) -> Tensor:
        """With one point a column, these thin products are several times quicker on a CPU."""
        members, dim, _ = columns.shape
        shapes = (-1, dim), (-1, 1), (dim, -1), (dim, 1)
        weights = zip(self.features.parameters(), shapes, strict=True)
        inner, bias, outer, shift = (weight.view(members, *shape) for weight, shape in weights)
        if columns.is_cpu and dim <= _MOST_COMPILED:
            return Pointwise.apply(columns, inner, bias, outer) + shift
        return torch.baddbmm(shift, outer, torch.baddbmm(bias, inner, columns).relu_())
