"""Linear attention layers with free weights, computed from a prompt's moments.

A layer multiplies every token by one matrix, I + Σ P M Q over its heads, where M = mean(z zᵀ). So
it is enough to carry M from layer to layer, at a cost that is free of the prompt's length.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.systems.network_training import Moments


class LinearAttentionNetwork(nn.Module):
    def __init__(self, layers: int, heads: int, size: int, scale: float) -> None:
        super().__init__()
        # One matrix for each layer, so that Muon treats the layers apart.
        self.P, self.Q = (
            nn.ParameterList(scale * torch.randn(heads * size, size) for _ in range(layers))
            for _ in "PQ"
        )

    def forward(self, moments: Moments, query: Tensor) -> Tensor:
        xx, yx, yy, _ = moments
        second = torch.cat([torch.cat([xx, yx.mT], 2), torch.cat([yx, yy], 2)], 1)
        tokens = functional.pad(query, (0, yy.shape[-1]))
        for layer in range(len(self.P)):
            update = self._update(layer, second)
            tokens, second = tokens @ update.mT, update @ second @ update.mT
        return tokens[..., query.shape[-1] :]

    def attention_maps(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        """The weights zⱼᵀ Q zᵢ / n, as (layers, heads, pairs and queries, pairs), of one prompt."""
        count, asked = len(inputs), functional.pad(query, (0, outputs.shape[-1]))
        tokens, maps = torch.cat([torch.cat([inputs, outputs], 1), asked]), []
        for layer, q in enumerate(self.Q):
            pairs = tokens[:count]
            maps.append(tokens @ _by_head(q).mT @ pairs.T / count)
            tokens = tokens @ self._update(layer, pairs.T @ pairs / count).T
        return torch.stack(maps)

    def _update(self, layer: int, second: Tensor) -> Tensor:
        heads = zip(_by_head(self.P[layer]), _by_head(self.Q[layer]), strict=True)
        identity = torch.eye(second.shape[-1], dtype=second.dtype, device=second.device)
        return sum((p @ second @ q for p, q in heads), identity)


def _by_head(weights: Tensor) -> Tensor:
    return weights.unflatten(0, (-1, weights.shape[1]))
