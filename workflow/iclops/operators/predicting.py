"""Apply a network to a batch."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.core.errors import IclopsError
from iclops.core.method import Builder
from iclops.core.weights import Arrays
from iclops.operators.batch import Batch, filled, taken_by
from iclops.operators.layout import Layout
from iclops.operators.models._known import KnownFields
from iclops.training.networks import load_state, of_shape

_BLOCK = 2**16  # numbers of the inputs in one call, which keeps the tokens in the CPU's cache
_GPU_BLOCK = 2**22


def answer_of(network: nn.Module, layout: Layout, batch: Batch) -> Tensor:
    """The answers to a batch of tensors, of a network that was built for this layout.

    Along a trajectory, each query is the answer to the one before, and a network that let its
    queries see each other would learn to copy. So on a grid, a user's network gets a call for each
    query, with tensors that hold nothing of the later ones.
    """
    given, count = batch.layout, batch.query.shape[1]
    widened = in_channels_of(network, layout, batch.of_queries(0, count))
    if not layout.grid or getattr(network, "_hides_later_queries", False):
        answer = _checked_answer(network, widened)
    else:
        alone = (widened.of_queries(at, at + 1).with_all(torch.clone) for at in range(count))
        answer = torch.cat([_checked_answer(network, each) for each in alone], dim=1)
    if given.output_channels < layout.output_channels:
        answer = answer[..., : given.output_channels].squeeze(-1)
    return filled(answer, batch.mask_of_answers)


def in_channels_of(network: nn.Module, layout: Layout, batch: Batch) -> Batch:
    """A part of a mix may lack some of the model's channels and conditions, which are then 0.

    A built-in network gets NaN for such a condition, and puts its usual value there.
    """
    given, axes = batch.layout, 2 + len(batch.layout.grid)

    def padded(functions: Tensor, channels: int) -> Tensor:
        values = functions if functions.ndim > axes else functions[..., None]
        lacking = channels - values.shape[-1]
        return functional.pad(values, (0, lacking)) if lacking else functions

    shape = len(batch.query), batch.pairs + batch.query.shape[1], *given.grid
    if given.conditions != layout.conditions:
        own = batch.conditions.unbind(-1) if given.conditions else ()
        named = dict(zip(given.conditions, own, strict=True))
        is_built_in = any(isinstance(module, KnownFields) for module in network.modules())
        lacking = batch.query.new_full(shape, math.nan if is_built_in else 0)
        each = [named.get(name, lacking) for name in layout.conditions]
        batch = batch._replace(conditions=torch.stack(each, -1))
    if layout.masked and batch.mask is None:
        batch = batch._replace(mask=batch.query.new_zeros(shape, dtype=torch.bool))
    return batch._replace(
        layout=layout._replace(grid=given.grid),
        inputs=padded(batch.inputs, layout.input_channels),
        outputs=padded(batch.outputs, layout.output_channels),
        query=padded(batch.query, layout.input_channels),
    )


def _called(network: nn.Module, inputs: Tensor, outputs: Tensor, query: Tensor, known: Any) -> Any:
    taken = taken_by(network.forward, known)
    for name in sorted(known.keys() - taken.keys() - {"mask"}):
        raise IclopsError(f"the tasks have {name}, so the network's forward must take `{name}`")
    return network(inputs, outputs, query, **taken)


def _checked_answer(network: nn.Module, batch: Batch) -> Tensor:
    answer = _called(network, batch.inputs, batch.outputs, batch.query, batch.known)
    return of_shape((*batch.query.shape[:2], *batch.layout.output_shape), answer)


@torch.no_grad()
def calibrate(network: nn.Module, inputs: Tensor, outputs: Tensor, **known: Tensor) -> None:
    if method := getattr(network, "calibrate", None):
        method(inputs, outputs, **taken_by(method, known))


class WithoutPrompt(nn.Module):
    """The baseline `no_prompt`. Whatever the task, its network sees one and the same pair.

    That pair tells nothing of the task. It is a real one, since a network may take its units from
    the prompt.
    """

    def __init__(self, network: nn.Module, layout: Layout) -> None:
        super().__init__()
        self.network, self.layout = network, layout
        self._hides_later_queries = getattr(network, "_hides_later_queries", False)
        self.input = nn.Buffer(torch.zeros(layout.input_shape))
        self.output = nn.Buffer(torch.zeros(layout.output_shape))

    def calibrate(self, inputs: Tensor, outputs: Tensor, **known: Tensor) -> None:
        """Keep a pair of middling size, among those that have the most channels."""
        sought = (outputs - inputs if self.layout.evolves else outputs)[:, 0].flatten(1).double()
        channels = sought.unflatten(1, (-1, self.layout.output_channels)).any(1).sum(1)
        task = sought.norm(dim=1).where(channels == channels.max(), math.nan).nanmedian(0).indices
        self.input.copy_(inputs[task, 0])
        self.output.copy_(outputs[task, 0])
        calibrate(self.network, inputs, outputs, **known)

    def forward(self, inputs: Tensor, outputs: Tensor, query: Tensor, **known: Tensor) -> Tensor:
        """The fixed pair has the first query's conditions."""
        asked, shape = {n: each[:, inputs.shape[1] :] for n, each in known.items()}, query.shape[:2]
        if getattr(self.network, "_reads_earlier_queries", False):  # they would be a prompt
            asked = {name: each.flatten(0, 1)[:, None] for name, each in asked.items()}
            query = query.flatten(0, 1)[:, None]
        known = {name: torch.cat([each[:, :1], each], 1) for name, each in asked.items()}
        x, y = (a.expand(len(query), 1, *a.shape).contiguous() for a in (self.input, self.output))
        answer = _called(self.network, x, y, query, known)
        return answer if query.shape[:2] == shape else answer[:, 0].unflatten(0, shape)


def network_of(model: Builder, layout: Layout, sees_pairs: bool = True) -> nn.Module:
    network = model.build(layout)
    return network if sees_pairs else WithoutPrompt(network, layout)


def as_tensors(batch: Batch, device: torch.device | str = "cpu") -> Batch:
    def tensor(array: np.ndarray) -> Tensor:
        own = np.array(array, bool if array.dtype == bool else np.float32, order="C")
        return torch.from_numpy(own).to(device)

    return batch.with_all(tensor)


@dataclass(frozen=True)
class NetworkPredictor:
    """It answers queries one step ahead, each apart from the others."""

    network: nn.Module
    layout: Layout
    device: str = "cpu"

    @classmethod
    def restore(cls, model: Builder, layout: Layout, weights: Arrays) -> Self:
        return cls(load_state(model.build(layout), weights), layout)

    @torch.no_grad()
    def __call__(self, batch: Batch) -> np.ndarray:
        size, asked = math.prod(batch.layout.input_shape), batch.query.shape[1]
        block = _BLOCK if self.device == "cpu" else _GPU_BLOCK
        tasks = max(1, block // (size * (batch.pairs + asked)))
        is_causal = getattr(self.network, "_reads_earlier_queries", False)
        queries = 1 if is_causal else max(batch.pairs, block // size)
        batch, answers = as_tensors(batch.of_queries(0, asked), self.device), []
        for first in range(0, len(batch.query), tasks):
            some = batch.of_tasks(slice(first, first + tasks))
            parts = (some.of_queries(at, at + queries) for at in range(0, asked, queries))
            answers.append(torch.cat([answer_of(self.network, self.layout, p) for p in parts], 1))
        return torch.cat(answers).numpy(force=True)
