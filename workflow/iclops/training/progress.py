"""What is told of a training while it runs."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.extras import needing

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
