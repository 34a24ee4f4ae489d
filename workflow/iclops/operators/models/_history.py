"""What the networks share that forecast from a window of frames, which slides along a rollout."""

from typing import NamedTuple

import torch
from torch import Tensor

TINY = 1e-6
"""Beside the greatest change, which is 1."""
_SAME = 1e-3  # of the change between frames


class History(NamedTuple):
    """An entry for each pair's output and then each query: (tasks, entries, channels, grid…).

    Each channel is in units of its own, so the frames' scale and offset are of no account.
    """

    frames: Tensor
    """Less their own means."""
    changes: Tensor
    """Since the frame before. They are 0 for a first query that is a new start."""
    bends: Tensor
    """A change less the one before it, or 0 if that is not known."""
    continues: Tensor
    """1 if the first query is the prompt's last output, and otherwise 0."""
    scale: Tensor
    """What takes a change back to the frames' units."""


def history_of(inputs: Tensor, outputs: Tensor, query: Tensor, axes: int) -> History:
    """The queries are consecutive frames."""
    grid, pairs = tuple(range(-axes, 0)), inputs.shape[1]
    x, y, asked = (channels_first(each, axes) for each in (inputs, outputs, query))
    frames = torch.cat([y, asked], 1)
    steps = frames - torch.cat([x, y[:, -1:], asked[:, :-1]], 1)
    # The scale cancels. It only keeps the squares within float32.
    scale, size = (each.detach().abs().amax((1, *grid), keepdim=True) for each in (steps, frames))
    scale = torch.where(scale > 0, scale, size + 1e-30)
    own, jump, later = (steps / scale).split([pairs, 1, query.shape[1] - 1], 1)

    gaps = torch.cat([(x[:, 1:] - y[:, :-1]) / scale, jump], 1)
    gaps, usual = (size_of(each, axes).amax(2, keepdim=True) for each in (gaps, own))
    joins, continues = (gaps <= _SAME * usual).float().split([pairs - 1, 1], 1)
    bends = torch.cat([0 * own[:, :1], own.diff(dim=1) * joins], 1)
    changes = torch.cat([own, own[:, -1:] * continues, later], 1)
    second, rest = changes[:, pairs:].diff(dim=1).tensor_split([1], 1)
    bends = torch.cat([bends, bends[:, -1:] * continues, second * continues, rest], 1)
    frames = (frames - frames.mean(grid, keepdim=True)) / scale
    return History(frames, changes, bends, continues, scale)


def size_of(fields: Tensor, axes: int) -> Tensor:
    """The root mean square over the grid."""
    flat = fields.flatten(-axes)
    return (flat.norm(dim=-1) / flat.shape[-1] ** 0.5)[(..., *[None] * axes)]


def channels_first(functions: Tensor, axes: int) -> Tensor:
    return functions.reshape(*functions.shape[: 2 + axes], -1).movedim(-1, 2)


def after(change: Tensor, query: Tensor) -> Tensor:
    return query + change.movedim(2, -1).reshape(query.shape)
