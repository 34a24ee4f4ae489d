"""What training minimises: the relative error or a user's own loss, over one step or several."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.own_code import own_object
from iclops.operators.batch import Batch, over_channels, taken_by
from iclops.operators.layout import Layout
from iclops.operators.predicting import answer_of

_EXACT = 1e-4  # a relative error below this gains little, and the root would be too steep


class Minibatch(NamedTuple):
    batch: Batch
    """For a loss over several steps, its last queries serve only to carry their truth."""
    sizes: Tensor
    """What each task's errors are relative to, by channel. It takes the whole batch to tell."""


def minibatch_of(batch: Batch) -> Minibatch:
    sizes = _norms(batch.truth, batch)
    usual = sizes.mean(0)  # a task's answers may be 0, and so may a whole channel
    return Minibatch(batch, torch.where(usual > 0, sizes + 0.01 * usual, 1))


@dataclass(frozen=True)
class OperatorLoss:
    layout: Layout
    """The network's."""
    rollout: int = 1
    slides: bool = False
    own: str | None = None
    """A user's `file.py:function`."""

    def __call__(self, network: nn.Module, minibatch: Minibatch) -> Tensor:
        batch, losses = minibatch.batch, []
        count = batch.query.shape[1] - self.rollout + 1
        asked = batch._replace(query=batch.query[:, :count])
        for step in range(self.rollout):
            answer, truth = answer_of(network, self.layout, asked), batch.truth[:, step:][:, :count]
            if self.own:
                losses.append(self._own_loss(answer, truth, asked))
            else:
                errors = _norms(answer - truth, asked) / minibatch.sizes
                losses.append((errors + _EXACT).pow(self._power).mean())
            asked = asked.advanced(answer, self.slides) if self.rollout > 1 else asked
        return torch.stack(losses).mean()

    def shown(self, losses: np.ndarray) -> np.ndarray:
        return losses if self.own else losses ** (1 / self._power)

    @property
    def _power(self) -> float:
        """A short prompt of frames is often hopeless, and a root lessens its weight. Among pairs,
        it would neglect the hardest kinds of task."""
        return 0.5 if self.layout.evolves else 1.0

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return own_object(str(self.own))

    def _own_loss(self, answer: Tensor, truth: Tensor, batch: Batch) -> Tensor:
        """At masked points the answer is made right, so that no loss can count them."""
        known = {}
        if (mask := batch.mask_of_answers) is not None:
            known["mask"] = mask.expand(answer.shape[: mask.ndim])
            answer = torch.where(over_channels(mask, answer), truth, answer)
        try:
            value = self._function(answer, truth, **taken_by(self._function, known))
        except Exception as error:
            error.add_note(f"(in the loss {self.own}, whose arguments are torch's tensors)")
            raise
        is_number = isinstance(value, Tensor) and value.ndim == 0
        if not (is_number and (value.requires_grad or not answer.requires_grad)):
            raise IclopsError(
                f"{self.own} must return one number, as a tensor that has a gradient, and returned "
                f"{f'the shape {tuple(value.shape)}' if getattr(value, 'ndim', 0) else repr(value)}"
            )
        return value


def _norms(functions: Tensor, batch: Batch) -> Tensor:
    """For each task and channel, the mean norm over the queries."""
    values = functions.flatten(2).unflatten(2, (-1, batch.layout.output_channels))
    if (mask := batch.mask_of_answers) is not None:
        values = values * ~mask.flatten(2)[..., None]
    return values.double().norm(dim=2).mean(1)
