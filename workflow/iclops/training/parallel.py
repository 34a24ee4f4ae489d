"""Share each batch among several processes, by torch's DistributedDataParallel.

All draw the same batch and take their own tasks of it. So the mean of their gradients is the one
that a single process would get, and their weights and optimisers stay equal.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from iclops.core.job import Team
from iclops.training.objective import Batch, Loss, share_of
from iclops.training.trainer import Trainer

_PATIENCE = timedelta(minutes=10)


@contextmanager
def joining(team: Team | None) -> Iterator[None]:
    if team is None:
        yield
        return
    store = distributed.FileStore(team.meeting, team.size)
    distributed.init_process_group(
        team.backend, timeout=_PATIENCE, world_size=team.size, rank=team.rank, store=store
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


class SharedTrainer(Trainer):
    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        # A loss may call its network several times, and need not reach every weight.
        shared = DistributedDataParallel(
            _WithLoss(self.network, self.loss), find_unused_parameters=True
        )
        self._shared_loss = shared.__call__  # as a submodule it would be in checkpoints twice

    def _loss_of(self, batch: Batch) -> Tensor:
        return self._shared_loss(batch)

    def step(self, batch: Batch, rate: Tensor, seed: int) -> Tensor:
        rank, size = distributed.get_rank(), distributed.get_world_size()
        loss = super().step(share_of(batch, rank, size), rate, seed + rank) / size
        distributed.all_reduce(loss)
        return loss


class _WithLoss(nn.Module):
    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self._loss = network, loss

    def forward(self, batch: Batch) -> Tensor:
        return self._loss(self.network, batch)
