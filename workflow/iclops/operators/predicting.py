"""Apply a network to arrays."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.method import Builder
from iclops.core.weights import Arrays
from iclops.operators.layout import Layout
from iclops.training.networks import load_state

_BLOCK = 2**15  # numbers of the inputs in one call, which keeps the tokens in the CPU's cache


def answer_of(
    network: nn.Module, layout: Layout, inputs: Tensor, outputs: Tensor, query: Tensor
) -> Tensor:
    """Along a trajectory, each query is the answer to the one before.

    A network that let its queries see each other would learn to copy. So on a grid, a user's
    network gets a call for each query, with a tensor that holds nothing of the later ones.
    """
    if not layout.grid or getattr(network, "_keeps_queries_apart", False):
        return _checked_answer(network, layout, inputs, outputs, query)
    answers = [
        _checked_answer(network, layout, inputs.clone(), outputs.clone(), one.clone())
        for one in query.split(1, dim=1)
    ]
    return torch.cat(answers, dim=1)


def _checked_answer(
    network: nn.Module, layout: Layout, inputs: Tensor, outputs: Tensor, query: Tensor
) -> Tensor:
    """A user's network may return any shape, which the loss would broadcast without a word."""
    answer, shape = network(inputs, outputs, query), (*query.shape[:2], *layout.output_shape)
    if not isinstance(answer, Tensor) or answer.shape != shape:
        raise IclopsError(
            f"the model's network must return a tensor of shape {shape}, and returned "
            f"{tuple(answer.shape) if isinstance(answer, Tensor) else type(answer)}"
        )
    return answer


class WithoutPrompt(nn.Module):
    """The baseline `no_prompt`. Whatever the task, its network sees one and the same pair.

    That pair tells nothing of the task. It is a real one, since a network may take its units from
    the prompt.
    """

    def __init__(self, network: nn.Module, layout: Layout) -> None:
        super().__init__()
        self.network, self.evolves = network, layout.evolves
        self._keeps_queries_apart = getattr(network, "_keeps_queries_apart", False)
        self.input = nn.Buffer(torch.zeros(layout.input_shape))
        self.output = nn.Buffer(torch.zeros(layout.output_shape))

    def calibrate(self, inputs: Tensor, outputs: Tensor) -> None:
        """Keep a pair of middling size."""
        sizes = (
            (outputs - inputs if self.evolves else outputs)[:, 0].flatten(1).double().norm(dim=1)
        )
        task = sizes.median(0).indices
        self.input.copy_(inputs[task, 0])
        self.output.copy_(outputs[task, 0])
        if calibrate := getattr(self.network, "calibrate", None):
            calibrate(inputs, outputs)

    def forward(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        pair = (each.expand(len(query), 1, *each.shape) for each in (self.input, self.output))
        return self.network(*(each.contiguous() for each in pair), query)


def network_of(model: Builder, layout: Layout, sees_pairs: bool = True) -> nn.Module:
    network = model.build(layout)
    return network if sees_pairs else WithoutPrompt(network, layout)


@dataclass(frozen=True)
class NetworkPredictor:
    network: nn.Module
    layout: Layout

    @classmethod
    def restore(
        cls, model: Builder, layout: Layout, weights: Arrays, sees_pairs: bool = True
    ) -> Self:
        return cls(load_state(network_of(model, layout, sees_pairs), weights), layout)

    @torch.inference_mode()
    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        size = math.prod(self.layout.input_shape)
        tasks = max(1, _BLOCK // (size * (inputs.shape[1] + query.shape[1])))
        queries = max(inputs.shape[1], _BLOCK // size)
        arrays = (torch.from_numpy(np.array(each, np.float32)) for each in (inputs, outputs, query))
        answers = []
        for given, sought, asked in zip(*(array.split(tasks) for array in arrays), strict=True):
            parts = [
                answer_of(self.network, self.layout, given, sought, part)
                for part in asked.split(queries, dim=1)
            ]
            answers.append(torch.cat(parts, dim=1))
        return torch.cat(answers).numpy()
