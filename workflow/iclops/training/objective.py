"""What a network is trained on: a source of batches, and a loss.

A **batch** is a named tuple of tensors, and of plain values such as a prompt's length. Batches have
the same **shape** if their tensors' sizes and their plain values are equal.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

Batch = TypeVar("Batch", bound=tuple[Any, ...])
Sampler = Callable[[np.random.Generator], Any]
Loss = Callable[[Any, Any], Tensor]


@dataclass(frozen=True)
class Objective:
    sample: Sampler
    """Draws a batch on the CPU. On a GPU, this overlaps with the steps before."""
    loss: Loss
    """`loss(network, batch)` is a pure function: it draws nothing, and reads no tensor's value."""
    sample_validation: Sampler | None = None
    """Draws a batch of tasks that `sample` never gives. With it, the best weights are kept."""
    shown: Callable[[np.ndarray], np.ndarray] = np.asarray
    """Takes losses to the units in which they are logged, stored and plotted."""


def shape_of(batch: Batch) -> Hashable:
    return tuple(
        (leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf
        for leaf in tree_leaves(batch)
    )


def joined(batches: list[Batch]) -> Batch:
    """One batch with the tasks of these, which have one shape."""
    return tree_map(
        lambda *each: torch.cat(each) if isinstance(each[0], Tensor) else each[0], *batches
    )


def share_of(batch: Batch, rank: int, processes: int) -> Batch:
    """One process's tasks."""
    return tree_map_only(Tensor, lambda tensor: tensor.chunk(processes)[rank], batch)


def on_device(batch: Batch, device: torch.device) -> Batch:
    """The batch on that device. The CPU does not wait for the copies."""
    if device.type == "cpu":
        return batch
    return tree_map_only(
        Tensor, lambda t: _sendable(t, device).to(device, non_blocking=True), batch
    )


def buffers_for(batch: Batch, device: torch.device) -> Batch:
    """Room on that device for any batch of this shape."""
    return tree_map_only(Tensor, lambda tensor: torch.empty_like(tensor, device=device), batch)


def fill(buffers: Batch, batch: Batch) -> None:
    for buffer, leaf in zip(tree_leaves(buffers), tree_leaves(batch), strict=True):
        if isinstance(leaf, Tensor):
            buffer.copy_(_sendable(leaf, buffer.device), non_blocking=True)


def _sendable(tensor: Tensor, device: torch.device) -> Tensor:
    """A GPU copies in the background only from pinned memory, which torch keeps until it has."""
    return tensor.contiguous().pin_memory() if device.type == "cuda" else tensor
