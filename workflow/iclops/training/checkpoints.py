"""Save a training's state, and pick it up again."""

import logging
from pathlib import Path

import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.weights import Arrays, load_weights, prefixed, save_weights, section
from iclops.training.networks import load_state, state_of

log = logging.getLogger(__name__)


class StateCopy(nn.Module):
    """A network's state at the last `update`. It is a module, so that a checkpoint holds it."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        # The network's tensors are looked up each time, since it may replace a buffer.
        self._network_state = network.state_dict
        for index, tensor in enumerate(network.state_dict().values()):
            self.register_buffer(str(index), torch.zeros_like(tensor, device="cpu"))

    def update(self) -> None:
        for live, kept in zip(self._network_state().values(), self.buffers(), strict=True):
            kept.copy_(live)

    def put_back(self) -> None:
        for live, kept in zip(self._network_state().values(), self.buffers(), strict=True):
            live.copy_(kept)

    def arrays(self) -> Arrays:
        named = zip(self._network_state(), self.buffers(), strict=True)
        return {name: kept.numpy() for name, kept in named}


def save(path: Path, state: nn.Module, history: Tensor) -> None:
    """`history` has the losses of the steps that are done."""
    save_weights(path, prefixed("state", state_of(state)) | {"history": history.cpu().numpy()}, {})


def restore(path: Path | None, state: nn.Module, history: Tensor) -> int:
    """Fill in the state and the start of the history, and give the number of steps done."""
    if path is None or not path.exists():
        return 0
    try:
        arrays, _ = load_weights(path)
    except IclopsError as error:
        log.warning("starting afresh: %s", error)
        return 0
    load_state(state, section("state", arrays))
    done = len(arrays["history"])
    history[:done] = torch.tensor(arrays["history"])
    log.info("resuming after step %d", done)
    return done
