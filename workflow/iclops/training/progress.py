"""What is told and kept of a training while it runs."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.extras import needing
from iclops.core.weights import Arrays

log = logging.getLogger(__name__)


class Progress:
    """Tells the log, and TensorBoard if there is a `board`, of the losses after the step `done`."""

    def __init__(
        self, steps: int, shown: Callable[[np.ndarray], np.ndarray], board: Path | None, done: int
    ) -> None:
        self._steps, self._shown, self._done, self._writer = steps, shown, done, None
        if board:
            with needing("tensorboard", "tensorboard"):
                from torch.utils.tensorboard import SummaryWriter

            # What a killed attempt wrote after its checkpoint is dropped.
            self._writer = SummaryWriter(str(board), purge_step=done + 1, flush_secs=5)

    def trained(self, history: Tensor, weights: list[nn.Parameter]) -> None:
        broken = (~history.isfinite()).nonzero()
        if len(broken) or not all(weight.isfinite().all() for weight in weights):
            step = int(broken[0, 0]) + 1 if len(broken) else len(history)
            raise IclopsError(
                f"training diverged: the loss or a weight is not finite at step {step}; "
                "lower the learning rate"
            )
        losses = self._shown(history.numpy(force=True))
        log.info("step %d of %d, loss %.4g", len(losses), self._steps, losses[-50:].mean())
        for step in range(self._done, len(losses)) if self._writer else ():
            self._write("training", step + 1, losses[step].mean())
        self._done = len(losses)

    def validated(self, step: int, loss: float) -> None:
        shown = float(self._shown(np.array(loss)))
        log.info("step %d, validation loss %.4g", step, shown)
        self._write("validation", step, shown)

    def _write(self, name: str, step: int, loss: float) -> None:
        if self._writer:
            self._writer.add_scalar(f"loss/{name}", loss, step)

    def close(self) -> None:
        if self._writer:
            self._writer.close()


class Snapshots(nn.Module):
    """Copies of a network's state after some steps. It is a module, so a checkpoint holds them."""

    def __init__(self, network: nn.Module, steps: Sequence[int]) -> None:
        super().__init__()
        self._network_state, self._steps = network.state_dict, list(steps)
        for index, tensor in enumerate(network.state_dict().values() if steps else ()):
            copies = tensor.new_zeros((len(steps), *tensor.shape), device="cpu")
            self.register_buffer(str(index), copies)

    def after_step(self, done: int) -> None:
        if done in self._steps:
            for live, kept in zip(self._network_state().values(), self.buffers(), strict=True):
                kept[self._steps.index(done)] = live.cpu()

    def by_step(self) -> dict[int, Arrays]:
        named = list(zip(self._network_state(), self.buffers(), strict=False))
        return {
            step: {name: copies[place].numpy() for name, copies in named}
            for place, step in enumerate(self._steps)
        }
