"""Train small networks of one shape together on a CPU, where a step is mostly torch's overhead.

A **stack** is a network whose every weight has a first axis more, for its **members**. Its batch
has the tasks of each member in turn. A member keeps its own start, batches, clipping and Adam
state, so it learns what it would learn alone.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from iclops.core.scores import Fit
from iclops.training.loop import Recipe, Session, draw_step, has_levelled_off, take_steps
from iclops.training.networks import load_state, state_of
from iclops.training.objective import Loss, Sampler, joined
from iclops.training.trainer import Trainer


class Member(NamedTuple):
    network: nn.Module
    sample: Sampler
    """Its batches all have one shape."""
    seed: int


class Linear(nn.Linear):
    """A linear layer that also works in a stack."""

    def forward(self, points: Tensor) -> Tensor:
        if self.weight.ndim == 2:
            return super().forward(points)
        rows = points.reshape(len(self.weight), -1, self.in_features)
        found = torch.baddbmm(self.bias[:, None], rows, self.weight.mT)
        return found.view(*points.shape[:-1], -1)


def optimise_together(
    members: Sequence[Member], task_losses: Loss, recipe: Recipe, session: Session
) -> list[Fit]:
    """Train with Adam. `task_losses` gives one loss for each task of a batch."""
    starts = [state_of(member.network) for member in members]
    stack = deepcopy(members[0].network)
    weights_of_each = [member.network.parameters() for member in members]
    for weight, *own in zip(stack.parameters(), *weights_of_each, strict=True):
        weight.data = torch.stack(own).detach()

    def draw(step: int) -> tuple[int, Any]:
        return 0, joined([draw_step(each.sample, each.seed, step)[1] for each in members])

    # Only short trainings have company, and the next run may give them another.
    checkpoint = None if members[1:] else session.checkpoint
    session = replace(
        session, checkpoint=checkpoint and checkpoint.with_stem("stack"), graphs=False
    )
    trainer = _StackTrainer(stack, task_losses, len(members))
    losses = take_steps(trainer, draw, recipe, session, snapshots={}).T.copy()
    fits = []
    for index, (member, start) in enumerate(zip(members, starts, strict=True)):
        weights = {name: each[index].detach().numpy() for name, each in stack.named_parameters()}
        trained = state_of(load_state(member.network, start | weights))
        fits.append(Fit(start, trained, losses[index], has_levelled_off(losses[index])))
    return fits


class _StackTrainer(Trainer):
    def __init__(self, stack: nn.Module, task_losses: Loss, members: int) -> None:
        def loss(network: nn.Module, batch: Any) -> Tensor:
            return task_losses(network, batch).view(members, -1).mean(dim=1)

        super().__init__(stack, loss, "adam", torch.device("cpu"))
        self.loss_shape = (members,)

    def _step_adam(self, rate: Tensor) -> None:
        """The fused step rounds a tensor's last entries differently, which training magnifies."""
        self.adam.param_groups[0].update(lr=rate.item(), fused=False, foreach=True)
        self.adam.step()

    def _clip(self) -> None:
        gradients = [w.grad.view(len(w), -1) for w in self.weights if w.grad is not None]
        norms = torch.cat(gradients, dim=1).norm(dim=1, keepdim=True)
        factors = (1 / (norms + 1e-6)).clamp(max=1)  # as in torch's `clip_grad_norm_`
        for gradient in gradients:
            gradient.mul_(factors)
