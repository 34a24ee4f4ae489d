"""What every torch network needs: a seeded start, state as plain arrays, and its precision."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.core.weights import Arrays

Network = TypeVar("Network", bound=nn.Module)


def seeded(build: Callable[[], Network], seed: int) -> Network:
    """Build on the CPU, so that the start is the same on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(stream(seed, "start").integers(2**62)))
        return build()


def state_of(network: nn.Module) -> Arrays:
    return {name: value.numpy(force=True).copy() for name, value in network.state_dict().items()}


def load_state(network: Network, arrays: Arrays) -> Network:
    try:
        network.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    except RuntimeError as error:
        raise IclopsError(f"the stored weights do not fit the model's class: {error}") from error
    return network.eval()


def of_shape(shape: tuple[int, ...], answer: object) -> Tensor:
    """A user's network may return any shape, which the loss would broadcast without a word."""
    if not isinstance(answer, Tensor) or answer.shape != shape:
        raise IclopsError(
            f"the model's network must return a tensor of shape {tuple(shape)}, and returned "
            f"{tuple(answer.shape) if isinstance(answer, Tensor) else type(answer)}"
        )
    return answer


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device, on_cpu: bool = False) -> AbstractContextManager[object]:
    """bfloat16 on a GPU that has it, and if `on_cpu` also on a CPU that has instructions for it.

    It is for wide layers only: losses and moments stay in float32.
    """
    is_quick = on_cpu and device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    is_used = is_quick or has_bfloat16(device)
    return torch.autocast(device.type, torch.bfloat16) if is_used else nullcontext()
