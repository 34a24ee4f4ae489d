"""A transformer over a window of frames, on any grid.

A token holds one patch of a frame and of its latest changes. It attends to the patches of its own
frame, and to its own patch in the earlier frames. So one pass forecasts from every frame of the
window, each by those before it. The next change is a sum of the fields that the token holds, with a
coefficient for each point that the token gives.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.operators.layout import Layout
from iclops.operators.models._attention import attention, layer_norm
from iclops.operators.models._history import TINY, after, channels_first, history_of, size_of
from iclops.operators.models._known import known_fields
from iclops.training.networks import mixed_precision

_WAVES = 4  # along each axis, by which a token knows its place
_NEVER = -1e9


class SlidingTransformer(nn.Module):
    _hides_later_queries = _reads_earlier_queries = True

    def __init__(self, layout: Layout, width: int, layers: int, heads: int, patch: int) -> None:
        super().__init__()
        self.axes, self.periodic, self.patch = len(layout.grid), layout.periodic, patch
        fields, points = layout.input_channels * (5 + 2 * self.axes), patch**self.axes
        self.read = nn.Linear(fields * points, width)
        self.read_sizes = nn.Linear(fields + 1, width, bias=False)
        self.read_place = nn.Linear(2 * _WAVES * self.axes, width, bias=False)
        self.known = known_fields(layout)
        if self.known:
            self.read_known = nn.Linear(2 * self.known.channels * points, width, bias=False)
        # Attention in time pays in every second layer. The last is one of those.
        self.layers = nn.ModuleList(
            _Layer(width, heads, self.axes, (layers - n) % 2 == 1) for n in range(layers)
        )
        self.write = nn.Linear(width, (fields + layout.input_channels) * points)
        for weight in (self.write.weight, self.write.bias, self.read_place.weight):
            nn.init.zeros_(weight)

    def calibrate(self, inputs: Tensor, outputs: Tensor, conditions: Tensor | None = None) -> None:
        if self.known:
            self.known.calibrate(conditions)

    def forward(
        self,
        inputs: Tensor,
        outputs: Tensor,
        query: Tensor,
        conditions: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """The queries are consecutive frames, and each is answered from those before it."""
        grid, axes, pairs = tuple(query.shape[2 : 2 + self.axes]), self.axes, inputs.shape[1]
        frames, changes, bends, continues, scale = history_of(inputs, outputs, query, axes)
        asked = slice(pairs, None)
        if not torch.is_grad_enabled() and query.shape[1] == 1 and continues.all():
            # A query that continues the prompt is its last output again, whose tokens serve.
            frames, changes, bends = (each[:, :-1] for each in (frames, changes, bends))
            asked = slice(pairs - 1, None)
        is_first = (torch.arange(frames.shape[1], device=query.device) == pairs).float()
        is_new = is_first.view(-1, *[1] * (1 + axes)) * (1 - continues)
        unit = size_of(changes, axes)
        unit = unit + (0.05 + is_new) * unit[:, :pairs].mean(1, keepdim=True)
        patches, shares = self._fields(frames, changes, bends, unit)
        offsets, places = _places(grid, self.patch, self.periodic, query.device)

        # A frame sees no later one, nor the prompt's last output if a query repeats that.
        hidden = is_first.new_ones(len(is_first), len(is_first)).triu(1)
        replaced = ((1 - hidden) @ is_first)[:, None] * is_first.roll(-1)
        in_time = hidden + replaced * continues.view(-1, 1, 1, 1, 1)
        is_wide = self.training and axes > 1
        with mixed_precision(query.device, on_cpu=True) if is_wide else nullcontext():
            scalars = self.read_sizes(torch.cat([shares, is_new.flatten(2)], -1))
            tokens = self.read(patches).float() + scalars[:, :, None] + self.read_place(places)
            if self.known:
                known = channels_first(self.known(conditions, mask), axes)
                now = torch.cat([known[:, 1 : pairs + 1], known[:, pairs:]], 1)
                before = torch.cat([known[:, :pairs], known[:, pairs - 1 : -1]], 1)
                both = torch.cat([now, now - before], 2)[:, : len(is_first)]
                tokens = tokens + self.read_known(self._patches(both))
            for layer in self.layers:
                first = asked.start if layer is self.layers[-1] else 0
                tokens = layer(tokens, offsets, _NEVER * in_time, first)
            weights = self.write(tokens)
        shape = frames.shape[2], -1, self.patch**axes
        own = patches[:, asked].unflatten(-1, shape)
        coefficients, rest = weights.unflatten(-1, shape).split([own.shape[-2], 1], -2)
        change = (coefficients * own).sum(-2) + rest.squeeze(-2)
        return after(self._joined(change, grid) * unit[:, asked] * scale, query)

    def _fields(
        self, frames: Tensor, changes: Tensor, bends: Tensor, unit: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the tokens hold, each field at a size of 1; and those sizes beside the `unit`."""
        patches, shares = [], []
        for field in itertools.chain(*map(self._differences, (frames, changes)), [bends]):
            size = size_of(field, self.axes) + 1e-3 * unit + TINY
            patches.append(self._patches(field / size).unflatten(-1, (field.shape[2], -1)))
            shares.append((size / (unit + TINY)).flatten(2))
        logarithms = torch.stack(shares, -1).flatten(2).clamp(1e-2, 1e4).log() / 2
        return torch.stack(patches, -2).flatten(-3), logarithms

    def _differences(self, fields: Tensor) -> Iterator[Tensor]:
        """The fields, their central difference along each axis, and their Laplacian."""
        yield fields
        laplacian = -2 * self.axes * fields
        for axis in range(-self.axes, 0):
            size = fields.shape[axis]
            first, last = fields.narrow(axis, 0, 1), fields.narrow(axis, size - 1, 1)
            parts = [last, fields, first] if self.periodic else [first, fields, last]
            padded = torch.cat(parts, axis)
            behind, ahead = padded.narrow(axis, 0, size), padded.narrow(axis, 2, size)
            yield ahead - behind
            laplacian = laplacian + ahead + behind
        yield laplacian

    def _patches(self, fields: Tensor) -> Tensor:
        """(tasks, frames, fields, grid…) → (tasks, frames, tokens, fields × points of a patch)."""
        axes = self.axes
        if any(lacking := [-size % self.patch for size in reversed(fields.shape[3:])]):
            fields = functional.pad(fields, [end for each in lacking for end in (0, each)])
        sides = (n for size in fields.shape[3:] for n in (size // self.patch, self.patch))
        cut = fields.reshape(*fields.shape[:3], *sides)
        cut = cut.permute(0, 1, *range(3, 3 + 2 * axes, 2), 2, *range(4, 3 + 2 * axes, 2))
        return cut.flatten(2 + axes).flatten(2, 1 + axes)

    def _joined(self, patches: Tensor, grid: tuple[int, ...]) -> Tensor:
        """(tasks, frames, tokens, channels, patch points) → (tasks, frames, channels, grid…)."""
        counts, axes = [-(-size // self.patch) for size in grid], self.axes
        cut = patches.unflatten(-1, [self.patch] * axes).unflatten(2, counts)
        cut = cut.permute(0, 1, 2 + axes, *(n for a in range(axes) for n in (2 + a, 3 + axes + a)))
        whole = cut.reshape(*cut.shape[:3], *(count * self.patch for count in counts))
        return whole[(..., *map(slice, grid))]


@cache
@torch.inference_mode(False)
def _places(
    grid: tuple[int, ...], patch: int, periodic: bool, device: torch.device
) -> tuple[Tensor, Tensor]:
    """How each token lies to each other, as (features, tokens, tokens); and long waves at each."""
    corners = np.array(list(itertools.product(*(range(0, size, patch) for size in grid))))
    apart, counts = (corners[:, None] - corners) // patch, -(-np.array(grid) // patch)
    apart = (apart + counts // 2) % counts - counts // 2 if periodic else apart
    near = [(apart == each).all(-1) for each in itertools.product((-1, 0, 1), repeat=len(grid))]
    offsets = np.stack([np.linalg.norm(apart, axis=-1), *near, *np.moveaxis(apart, -1, 0) / 2])
    phases = (corners / grid)[..., None] * np.arange(1, _WAVES + 1) * math.pi * (1 + periodic)
    waves = np.concatenate([np.cos(phases), np.sin(phases)], -1).reshape(len(corners), -1)
    between, at = (torch.tensor(x).float().to(device, non_blocking=True) for x in (offsets, waves))
    return between, at


class _Layer(nn.Module):
    """Attention in time if `is_timed`, attention in space, and a SwiGLU block.

    Tokens have the shape (tasks, frames, tokens, width).
    """

    def __init__(self, width: int, heads: int, axes: int, is_timed: bool) -> None:
        super().__init__()
        self.heads, self.time = heads, nn.Linear(width, 3 * width) if is_timed else None
        if self.time:
            self.from_time = nn.Linear(width, width, bias=False)
        self.space, self.from_space = nn.Linear(width, 3 * width), nn.Linear(width, width, False)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(2 * width, width, False)
        for part in self.children():
            assert isinstance(part, nn.Linear)
            gain = 0.3 if part.bias is None else 1  # what adds to the residual stream starts small
            nn.init.normal_(part.weight, std=gain / part.in_features**0.5)
        # Each head's liking for the offsets. It is a vector, which Muon leaves to Adam.
        self.liking = nn.Parameter(0.15 * torch.randn(heads * (1 + 3**axes + axes)))

    def forward(self, tokens: Tensor, offsets: Tensor, in_time: Tensor, first: int) -> Tensor:
        """The frames before `first` are not read afterwards, and so are dropped."""
        if self.time:
            query, key, value = self._split(self.time(layer_norm(tokens)).transpose(1, 2))
            earlier = attention(query[:, :, first:], key, value, in_time[..., first:, :])
            tokens = tokens[:, first:] + self.from_time(earlier).transpose(1, 2)
        # Heads start out liking near tokens, and the factor lets them change that quickly.
        in_space = torch.tensordot(10 * self.liking.view(self.heads, -1), offsets, 1) - offsets[0]
        query, key, value = self._split(self.space(layer_norm(tokens)))
        tokens = tokens + self.from_space(attention(query, key, value, in_space))
        gate, wide = self.widen(layer_norm(tokens)).chunk(2, -1)
        return tokens + self.narrow(functional.silu(gate) * wide)

    def _split(self, tokens: Tensor) -> tuple[Tensor, ...]:
        return tokens.unflatten(-1, (3, self.heads, -1)).unbind(-3)
