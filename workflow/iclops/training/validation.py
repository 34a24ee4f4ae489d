"""Keep the weights that do best on validation tasks."""

import logging
import math
from functools import partial

import torch
from torch import nn

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.training.checkpoints import StateCopy
from iclops.training.objective import Sampler, on_device
from iclops.training.trainer import Trainer

log = logging.getLogger(__name__)

_CHECKS = 20
_BATCHES = 32


class Validation(nn.Module):
    """Scores the network on the same batches at evenly spaced steps, the last one included.

    It is a module, so that a checkpoint holds its scores and its copy of the best weights.
    """

    def __init__(self, trainer: Trainer, sample: Sampler, steps: int, seed: int) -> None:
        super().__init__()
        self.steps = sorted({math.ceil(steps * (1 + check) / _CHECKS) for check in range(_CHECKS)})
        self.losses = nn.Buffer(torch.full([len(self.steps)], math.inf, dtype=torch.float64))
        self._score = partial(_mean_loss, trainer, sample, seed)
        self.best = StateCopy(trainer.network)

    def check(self, done: int) -> float:
        """Score the network after one of the `steps`."""
        loss = self._score()
        if loss < self.losses.min():
            self.best.update()
        self.losses[self.steps.index(done)] = loss
        return loss

    def restore_best(self) -> int:
        """Put the best weights into the network, and give the step that they are from."""
        if not self.losses.isfinite().any():
            raise IclopsError("training diverged: the loss on the validation tasks is never finite")
        self.best.put_back()
        step = self.steps[int(self.losses.argmin())]
        log.info("keeping the weights of step %d", step)
        return step


@torch.no_grad()
def _mean_loss(trainer: Trainer, sample: Sampler, seed: int) -> float:
    network, values = trainer.network.eval(), []
    for number in range(_BATCHES):
        rng = stream(seed, "validation", number)
        trainer.seed(int(rng.integers(2**62)))
        values.append(trainer.loss(network, on_device(sample(rng), trainer.device)))
    network.train()
    mean = torch.stack(values).mean().item()
    return mean if math.isfinite(mean) else math.inf
