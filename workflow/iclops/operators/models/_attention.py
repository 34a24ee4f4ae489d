"""The parts of a transformer's layer."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def layer_norm(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:])


def rope_of(
    corners: np.ndarray, grid: tuple[int, ...], periodic: bool, width: int, heads: int
) -> Tensor:
    """The rotations of RoPE for patches with these corners, as (tokens, heads, angles, 2).

    The axes share the angles, whose frequencies rise. On a periodic grid those are whole numbers,
    so the ends meet.
    """
    angles = np.zeros((len(corners), width // 2))
    for axis, size in enumerate(grid):
        share, tokens = angles[:, axis :: len(grid)], len(np.unique(corners[:, axis]))
        frequencies = np.linspace(0, 1, share.shape[1]) ** 2 * tokens / 2
        frequencies = np.ceil(frequencies) if periodic else frequencies
        share[:] = 2 * math.pi * corners[:, axis, None] / size * frequencies
    by_head = torch.tensor(angles, dtype=torch.float32).unflatten(1, (-1, heads)).mT
    return torch.stack([by_head.cos(), by_head.sin()], -1).contiguous()


def apply_rope(vectors: Tensor, rope: Tensor) -> Tensor:
    """A product of two rotated vectors depends on their distance alone."""
    rotated = torch.view_as_complex(vectors.unflatten(-1, (-1, 2))) * torch.view_as_complex(rope)
    return torch.view_as_real(rotated).flatten(-2)


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention on arrays (…, tokens, heads, features). The plain form is quicker on few tokens."""
    query, key, value = (each.transpose(-2, -3) for each in (query, key, value))
    if key.shape[-2] <= 64 or bias is not None:
        scores = query @ key.mT * query.shape[-1] ** -0.5
        attended = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1) @ value
    else:
        leading = query.shape[:-3]
        query, key, value = (each.flatten(0, -4) for each in (query, key, value))
        attended = functional.scaled_dot_product_attention(query, key, value).unflatten(0, leading)
    return attended.transpose(-2, -3).flatten(-2)
