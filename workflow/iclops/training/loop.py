"""The one training loop: Adam with warm-up and cosine decay, which resumes where it stopped."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from iclops.common.errors import IclopsError
from iclops.common.scores import Fit
from iclops.common.streams import stream
from iclops.common.weights import load_weights, prefixed, save_weights, section
from iclops.training.adam import Adam
from iclops.training.networks import load_state, state_of

log = logging.getLogger(__name__)

BatchLoss = Callable[[np.random.Generator], Tensor]


@dataclass(frozen=True)
class Session:
    """Where a training runs. None of this changes what it computes."""

    device: str = "cpu"
    checkpoint: Path | None = None
    checkpoint_seconds: float = 60.0


def optimise(
    network: nn.Module, loss: BatchLoss, steps: int, rate: float, seed: int, session: Session
) -> Fit:
    """Minimise `loss`, which draws its batch from the generator it is given.

    Each step has its own random stream, so a resumed run repeats an unbroken one exactly.
    """
    start = state_of(network)
    parameters = list(network.parameters())
    optimiser = Adam(parameters)
    history = torch.zeros(steps, dtype=torch.float64, device=session.device)
    done = _restore(network, optimiser, history, session.checkpoint)
    network.train()
    checked = saved = time.monotonic()
    for step in range(done, steps):
        rng = stream(seed, "step", step)
        _seed_torch(int(rng.integers(2**62)), history.device)
        value = loss(rng)
        value.backward()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimiser.step(rate * _schedule(step, steps))
        history[step] = value.detach()
        # Reading the loss stalls a GPU, so it is read every few seconds only.
        now = time.monotonic()
        if now - checked > min(5, session.checkpoint_seconds) or step + 1 == steps:
            _check_finite(history[: step + 1], parameters)
            recent = history[max(0, step - 49) : step + 1].mean().item()
            log.info("step %d of %d, loss %.4g", step + 1, steps, recent)
            checked = now
            if session.checkpoint and now - saved > session.checkpoint_seconds:
                _save(network, optimiser, history[: step + 1], session.checkpoint)
                saved = now
    network.eval()
    losses = history.cpu().numpy()
    return Fit(start, state_of(network), losses, _has_levelled_off(losses))


def _seed_torch(seed: int, device: torch.device) -> None:
    """A network may draw numbers itself. Seeding absent devices too would slow each step."""
    (torch.default_generator if device.type == "cpu" else torch).manual_seed(seed)


def _schedule(step: int, steps: int) -> float:
    warm_up = min(1.0, (step + 1) / max(1, steps // 20))
    return warm_up * (1 + math.cos(math.pi * step / steps)) / 2


def _has_levelled_off(losses: np.ndarray) -> bool:
    """Whether the last fifth of the run gained under 1% of the whole gain, or only noise."""
    if len(losses) < 50:
        return False
    *_, before, last = np.array_split(losses, 5)
    noise = 2 * math.sqrt(before.var() / len(before) + last.var() / len(last))
    return bool(before.mean() - last.mean() <= max(noise, 0.01 * (losses[0] - last.mean())))


def _check_finite(history: Tensor, parameters: list[nn.Parameter]) -> None:
    broken = (~history.isfinite()).nonzero()
    if len(broken) or not all(parameter.isfinite().all() for parameter in parameters):
        step = int(broken[0]) + 1 if len(broken) else len(history)
        raise IclopsError(
            f"training diverged: the loss or a weight is not finite at step {step}; "
            "lower the learning rate"
        )


def _save(network: nn.Module, optimiser: Adam, history: Tensor, path: Path) -> None:
    arrays = prefixed("network", state_of(network)) | prefixed("adam", state_of(optimiser))
    save_weights(path, {**arrays, "history": history.cpu().numpy()}, {})


def _restore(network: nn.Module, optimiser: Adam, history: Tensor, path: Path | None) -> int:
    if path is None or not path.exists():
        return 0
    try:
        arrays, _ = load_weights(path)
    except IclopsError as error:
        log.warning("starting afresh: %s", error)
        return 0
    load_state(network, section("network", arrays))
    load_state(optimiser, section("adam", arrays))
    done = len(arrays["history"])
    history[:done] = torch.tensor(arrays["history"])
    log.info("resuming after step %d", done)
    return done
