"""Functions on a grid as tokens. A token stands for a **patch** of neighbouring points."""

import itertools
import math

import numpy as np
import torch
from torch import Tensor, nn

from iclops.operators.layout import Layout

_DIFFERENCES = 0.3  # their weight beside the values, which a token must carry most exactly


class Patches(nn.Module):
    """Works on functions of shape (…, points, channels), whose grid is flattened into one axis."""

    def __init__(self, layout: Layout, patch: int) -> None:
        super().__init__()
        self.grid, self.periodic = layout.grid, layout.periodic
        starts = [range(0, size, patch) for size in self.grid]
        self.corners = _product(starts)
        self.count, self.size = len(self.corners), patch ** len(self.grid)
        margin = min(patch // 2, 2) if len(self.grid) == 1 else 1
        offsets = _product([range(-margin, patch + margin)] * len(self.grid))
        self.window = len(offsets)
        """A token sees its patch and a margin round it, which has this many points in all."""
        points = _product([range(size) for size in self.grid])
        steps = np.eye(len(self.grid), dtype=int)
        self.window_points = _buffer(self._index(self.corners[:, None] + offsets).ravel())
        inner = self._inner(points, steps)
        self.ahead = _buffer(self._index(inner + steps[:, None]))
        self.centre = _buffer(self._index(inner))
        self.behind = _buffer(self._index(inner - steps[:, None]))
        token = _ravel(points // patch, [len(each) for each in starts])
        self.order = _buffer(token * self.size + _ravel(points % patch, [patch] * len(self.grid)))

    def _index(self, places: np.ndarray) -> np.ndarray:
        """The indices of the points at these places. Beyond an edge, the edge's point stands in."""
        sizes = np.array(self.grid, int)
        return _ravel(places % sizes if self.periodic else places.clip(0, sizes - 1), self.grid)

    def _inner(self, points: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """For each axis, the nearest points that have a neighbour on both sides along it."""
        if self.periodic:
            return points + 0 * steps[:, None]
        return points.clip(steps[:, None], np.array(self.grid, int) - 1 - steps[:, None])

    def differences(self, functions: Tensor) -> Tensor:
        """The first and second central differences along each axis, as channels."""
        ahead, centre, behind = (
            functions[..., points, :].movedim(-3, -2).flatten(-2)
            for points in (self.ahead, self.centre, self.behind)
        )
        return torch.cat([ahead - behind, ahead - 2 * centre + behind], -1)

    def windows(self, functions: Tensor) -> Tensor:
        """The values that each token sees, of shape (…, tokens, window × channels)."""
        windows = functions.index_select(-2, self.window_points)
        return windows.unflatten(-2, (self.count, self.window)).flatten(-2)

    def joined(self, patches: Tensor) -> Tensor:
        """The functions that are made of patches of shape (…, tokens, size × channels)."""
        points = patches.unflatten(-1, (self.size, -1)).flatten(-3, -2)
        return points.index_select(-2, self.order)


class PatchEmbedding(nn.Module):
    """Embeds values and their differences. Shocks make differences huge, so asinh damps them."""

    def __init__(self, patches: Patches, channels: int, width: int) -> None:
        super().__init__()
        self.patches, differences = patches, 2 * len(patches.grid) * channels
        self.mean, self.spread = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.usual_difference = nn.Buffer(torch.ones(differences))
        self.embed = nn.Linear(patches.window * (channels + differences), width)

    def calibrate(self, functions: Tensor) -> None:
        spread, mean = torch.std_mean(functions.flatten(0, -2), 0, correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(torch.where(spread > 0, spread, 1))
        if self.patches.grid:
            sizes = self.patches.differences(self.standard(functions)).abs()
            usual = sizes.flatten(0, -2).median(0).values.maximum(sizes.mean((0, 1, 2)) / 10)
            self.usual_difference.copy_(torch.where(usual > 0, 2 * usual, 1))

    def standard(self, functions: Tensor) -> Tensor:
        return (functions - self.mean) / self.spread

    def forward(self, functions: Tensor) -> Tensor:
        values = self.standard(functions)
        differences = (self.patches.differences(values) / self.usual_difference).asinh()
        return self.embed(self.patches.windows(torch.cat([values, _DIFFERENCES * differences], -1)))


def _buffer(indices: np.ndarray) -> Tensor:
    return nn.Buffer(torch.tensor(indices), persistent=False)


def _product(ranges: list[range]) -> np.ndarray:
    """Every combination as a row. No ranges give one empty row."""
    rows = list(itertools.product(*ranges))
    return np.array(rows, int).reshape(len(rows), len(ranges))


def _ravel(places: np.ndarray, sizes: list[int] | tuple[int, ...]) -> np.ndarray:
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return places @ np.array(strides, int)
