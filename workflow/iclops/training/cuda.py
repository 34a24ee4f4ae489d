"""The calls to CUDA that a training makes. Each does nothing of note on another device."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

log = logging.getLogger(__name__)

_STEPS_AHEAD = 8


@contextmanager
def running_on(device: torch.device, deterministic: bool) -> Iterator[None]:
    """Make this GPU the current one, on a stream of its own, which capturing a graph needs."""
    if device.type != "cuda":
        yield
        return
    # Filling each new tensor would add a kernel to most operations.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    before = torch.get_deterministic_debug_mode()
    # Torch's mode that only warns would leave attention's gradient as it is, so this one fails.
    torch.set_deterministic_debug_mode("error" if deterministic else "default")
    try:
        with torch.cuda.device(device):
            torch.cuda.synchronize()
            with torch.cuda.stream(torch.cuda.Stream()):
                yield
            torch.cuda.synchronize()
    finally:
        torch.set_deterministic_debug_mode(before)


class Pacer:
    """Keeps the CPU only a few steps ahead of a GPU, since each queued batch holds memory."""

    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        self._queued: deque[torch.cuda.Event] = deque()

    def step_queued(self) -> None:
        if self._on_gpu:
            self._queued.append(torch.cuda.current_stream().record_event())
            if len(self._queued) > _STEPS_AHEAD:
                self._queued.popleft().synchronize()


class Recorder:
    """Records functions as CUDA graphs. Off a GPU, a replay just calls the function."""

    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        # The graphs never run at the same time, so they can share their working memory.
        self._pool = torch.cuda.graph_pool_handle() if self._on_gpu else None

    def rehearse(self, function: Callable[[], Tensor]) -> tuple[Tensor, bool]:
        """Call the function, and tell whether a graph could do the same. If not, log why."""
        if not self._on_gpu:
            return function(), True
        generator_before = torch.get_rng_state()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = function()
            finally:
                torch.cuda.set_sync_debug_mode("default")
        for warning in caught:
            if "synchronizing CUDA" in str(warning.message):
                place = f"{warning.filename}:{warning.lineno}"
                log.warning("no CUDA graph: the step waits for the GPU at %s", place)
                return result, False
        if not torch.equal(generator_before, torch.get_rng_state()):
            log.warning("no CUDA graph: the network draws random numbers on the CPU")
            return result, False
        return result, True

    def record(self, function: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Give a replay, which launches the function's kernels again on the very same memory."""
        if not self._on_gpu:
            return function
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, self._pool, torch.cuda.current_stream()):
                result = function()
        except RuntimeError:
            # A broken capture leaves the generator's state refusing to draw outside a graph.
            generator = torch.cuda.default_generators[torch.cuda.current_device()]
            generator.graphsafe_set_state(generator.clone_state())
            raise

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay
