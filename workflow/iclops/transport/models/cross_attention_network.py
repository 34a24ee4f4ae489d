"""The cross-attention network of the transport paper's Figure 1."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from iclops.training.networks import mixed_precision
from iclops.training.stacks import Linear


def _linear(inputs: int, outputs: int, gain: float = 1, bias: float = 0) -> nn.Linear:
    """A layer that keeps its signal's size.

    Torch's default start shrinks it at every layer, and what the prompt says about a target's
    variance then never gets through: training stalls at the map that ignores the prompt.
    """
    layer = Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight.normal_(std=gain / inputs**0.5)
        layer.bias.normal_(std=bias)
    return layer


def _pointwise(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(_linear(inputs, width, bias=1), nn.SiLU(), _linear(width, width, 2**0.5))


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = _linear(width, width, 0.25)  # attention starts nearly uniform
        self.key_value = _linear(width, 2 * width)
        self.mix = _linear(width, width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        parts = (self.query(tokens), *self.key_value(context).chunk(2, dim=-1))
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        attended = scaled_dot_product_attention(query, key, value)
        return tokens + self.mix(attended.transpose(1, 2).flatten(2))


class CrossAttentionNetwork(nn.Module):
    def __init__(self, dim: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed_source = _pointwise(dim, width)
        self.embed_target = _pointwise(dim, width)
        self.self_attention = _Attention(width, heads)
        self.cross_attention = _Attention(width, heads)
        self.head = nn.Sequential(
            _linear(width, width, 2**0.5), nn.SiLU(), _linear(width, width, 2**0.5), nn.SiLU()
        )
        # Starting from the identity steers training to the optimal map among those that fit.
        self.displacement = _linear(width, dim, gain=0)

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        with mixed_precision(query.device):
            prompt = torch.cat([self.embed_source(source), self.embed_target(target)], dim=1)
            context = self.self_attention(prompt, prompt)
            features = self.head(self.cross_attention(self.embed_source(query), context))
        return query + self.displacement(features.to(query.dtype))
