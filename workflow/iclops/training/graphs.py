"""Replay whole training steps as CUDA graphs, one for each shape of batch.

An **eager** step launches its kernels one by one from Python, and for all but the largest networks
that takes longer than running them. A graph launches them all at once, on fixed buffers. It repeats
whatever Python decided during the recording, so it is trusted only while it matches eager steps.
"""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from iclops.training.cuda import Recorder
from iclops.training.objective import Batch, buffers_for, fill, shape_of
from iclops.training.trainer import Trainer

log = logging.getLogger(__name__)

# The first step of a shape lets torch set itself up, and the second is the rehearsal. Checks follow
# at ever longer intervals, since a network may change its ways with a counter of its own.
_REHEARSAL = 2
_CHECKS = frozenset(3 * 4**power for power in range(14))
_LOOSE = 0.1  # the share of a step by which replays may differ, unless kernels are deterministic


@dataclass
class _Graph:
    buffers: tuple[Any, Tensor]
    """The batch and the rate."""
    steps: int = 0
    replay: Callable[[], Tensor] | None = None


class Replayer:
    """Takes a trainer's steps. After any trouble with a graph, it takes the rest eagerly."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._recorder = trainer, Recorder(trainer.device)
        self._graphs: dict[Hashable, _Graph] = {}
        self._gave_up = False

    def step(self, batch: Batch, rate: Tensor, seed: int) -> Tensor:
        """Like the trainer's own `step`, except that the next call may overwrite the result."""
        if self._gave_up:
            return self._trainer.step(batch, rate, seed)
        if (shape := shape_of(batch)) not in self._graphs:
            self._graphs[shape] = _Graph(buffers_for((batch, rate), self._trainer.device))
        graph = self._graphs[shape]
        graph.steps += 1
        eager_step = partial(self._trainer.step, batch, rate, seed)
        if graph.steps < _REHEARSAL:
            return eager_step()
        fill(graph.buffers, (batch, rate))
        self._trainer.seed(seed)
        if graph.replay is None:
            return self._record(graph)
        if graph.steps in _CHECKS:
            return self._check(graph, eager_step)
        return graph.replay()

    def _record(self, graph: _Graph) -> Tensor:
        """A failed capture can leave CUDA unusable, so a rehearsal looks for obstacles first."""
        update = partial(self._trainer.update, *graph.buffers)
        buffers = list(self._trainer.buffers())
        loss, can_record = self._recorder.rehearse(update)
        if list(map(id, buffers)) != list(map(id, self._trainer.buffers())):
            log.warning("no CUDA graph: the network replaces a buffer, and does not write into it")
            can_record = False
        if not can_record:
            self._give_up()
            return loss
        try:
            graph.replay = self._recorder.record(update)
        except RuntimeError as error:
            log.warning("no CUDA graph: recording failed: %s", error)
            self._give_up()
        return loss

    def _check(self, graph: _Graph, eager_step: Callable[[], Tensor]) -> Tensor:
        """Take the step both ways from the same state. The eager one counts."""
        assert graph.replay is not None
        state = list(self._trainer.state_dict().values())
        start = [tensor.clone() for tensor in state]
        try:
            replayed = [tensor.clone() for tensor in (graph.replay(), *state)]
            _assign(state, start)
            loss = eager_step()
        except torch.OutOfMemoryError:
            log.warning("no CUDA graph: the GPU has no room to check one against an eager step")
            self._give_up()
        else:
            if not _agree(replayed, [loss, *state], [torch.zeros_like(loss), *start]):
                log.warning("no CUDA graph: a replay differed from an eager step")
                self._give_up()
            elif graph.steps == min(_CHECKS):
                log.info("a replay matched an eager step, so this shape of batch has a CUDA graph")
            return loss
        _assign(state, start)
        return eager_step()

    def _give_up(self) -> None:
        log.info("training eagerly from here on")
        self._gave_up = True
        for graph in self._graphs.values():
            graph.replay = None  # frees its memory


def _assign(tensors: list[Tensor], values: list[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)


def _agree(replayed: list[Tensor], eager: list[Tensor], start: list[Tensor]) -> bool:
    """Equality is what lets a resumed run, which has other eager steps, repeat an unbroken one."""
    if torch.are_deterministic_algorithms_enabled():
        return all(map(torch.equal, replayed, eager))
    return all(
        (ours.double() - truth.double()).norm()
        <= _LOOSE * (truth.double() - before.double()).norm()
        for ours, truth, before in zip(replayed, eager, start, strict=True)
    )
