"""The one training loop: warm-up and cosine decay, and it resumes where it stopped."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from iclops.core.job import Team
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.training import checkpoints, cuda
from iclops.training.checkpoints import StateCopy
from iclops.training.graphs import Replayer
from iclops.training.networks import load_state, state_of
from iclops.training.objective import Objective, Sampler
from iclops.training.parallel import SharedTrainer, joining
from iclops.training.progress import Progress
from iclops.training.settings import OptimiserName
from iclops.training.trainer import Trainer
from iclops.training.validation import Validation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. With the network and its objective, this decides the result."""

    steps: int
    rate: float
    """The peak learning rate, or for SGD the constant one."""
    optimiser: OptimiserName
    seed: int
    weight_decay: float = 0
    snapshots: tuple[int, ...] = ()
    """The steps after which the weights are kept, besides the last."""

    def rate_at(self, step: int) -> float:
        if self.optimiser == "sgd":
            return self.rate
        warm_up = min(1.0, (step + 1) / max(1, self.steps // 20))
        return self.rate * (warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2)


@dataclass(frozen=True)
class Session:
    """Where a training runs. Apart from rounding, none of this changes what it computes."""

    device: str = "cpu"
    checkpoint: Path | None = None
    checkpoint_seconds: float = 60.0
    graphs: bool = False
    """Whether to replay steps as CUDA graphs."""
    deterministic: bool = True
    """Whether a GPU keeps to the kernels that give the same result each time."""
    board: Path | None = None
    """The folder to write TensorBoard's events to."""
    team: Team | None = None
    """The processes that share each batch, if there are several."""


def optimise(network: nn.Module, objective: Objective, recipe: Recipe, session: Session) -> Fit:
    """Train the network, which is left on the session's device with the weights of the fit."""
    start = state_of(network)
    with joining(session.team):
        while True:
            try:
                with cuda.running_on(torch.device(session.device), session.deterministic):
                    return _train(network, start, objective, recipe, session)
            except RuntimeError as error:
                if not (session.deterministic and "deterministic" in str(error)):
                    raise
                reason = str(error).partition(", but")[0]
                log.warning("equal runs will differ by rounding: %s", reason)
            load_state(network, start)
            session = replace(session, deterministic=False)


def _train(
    network: nn.Module, start: Arrays, objective: Objective, recipe: Recipe, session: Session
) -> Fit:
    given = network, objective.loss, recipe.optimiser, torch.device(session.device)
    trainer = (SharedTrainer if session.team else Trainer)(*given, recipe.weight_decay)
    validation = None
    snapshots = {step: StateCopy(network) for step in recipe.snapshots if step < recipe.steps}
    if objective.sample_validation:
        validation = Validation(trainer, objective.sample_validation, recipe.steps, recipe.seed)
    draw = partial(draw_step, objective.sample, recipe.seed)
    losses = take_steps(trainer, draw, recipe, session, snapshots, validation, objective.shown)
    kept_step, arrays = None, {}
    if validation:
        kept_step, curve = validation.restore_best(), objective.shown(validation.losses.numpy())
        arrays["validation"] = np.column_stack([validation.steps, curve])
    weights, history = state_of(network.eval()), objective.shown(losses)
    kept = {step: snapshot.arrays() for step, snapshot in snapshots.items()}
    return Fit(start, weights, history, has_levelled_off(losses), kept_step, arrays, snapshots=kept)


def draw_step(sample: Sampler, seed: int, step: int) -> tuple[int, Any]:
    """A seed for torch, and the batch.

    Each step has its own random stream, so a resumed run repeats an unbroken one exactly.
    """
    rng = stream(seed, "step", step)
    return int(rng.integers(2**62)), sample(rng)


def take_steps(
    trainer: Trainer,
    draw: Callable[[int], tuple[int, Any]],
    recipe: Recipe,
    session: Session,
    snapshots: dict[int, StateCopy],
    validation: Validation | None = None,
    shown: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Give the loss of each step."""
    state = nn.ModuleList(filter(None, [trainer, validation, *snapshots.values()]))
    shape = recipe.steps, *trainer.loss_shape
    history = torch.zeros(shape, dtype=torch.float64, device=trainer.device)
    first = checkpoints.restore(session.checkpoint, state, history)
    stepper = Replayer(trainer) if session.graphs and not session.team else trainer
    pacer, leads = cuda.Pacer(trainer.device), not (session.team and session.team.rank)
    board = session.board if leads else None

    trainer.network.train()
    reported = saved = time.monotonic()
    with closing(Progress(recipe.steps, shown, board, first)) as progress:
        for step in range(first, recipe.steps):
            torch_seed, batch = draw(step)
            rate = torch.scalar_tensor(recipe.rate_at(step), dtype=torch.float64)
            history[step] = stepper.step(batch, rate, torch_seed)
            pacer.step_queued()
            done = step + 1
            if validation and done in validation.steps:
                progress.validated(done, validation.check(done))
            if done in snapshots:
                snapshots[done].update()
            # Reading the loss stalls a GPU, so it is read every few seconds only.
            now = time.monotonic()
            if now - reported > min(5, session.checkpoint_seconds) or done == recipe.steps:
                progress.trained(history[:done], trainer.weights)
                reported = now
                if leads and session.checkpoint and now - saved > session.checkpoint_seconds:
                    checkpoints.save(session.checkpoint, state, history[:done])
                    saved = now
    return history.cpu().numpy()


def has_levelled_off(losses: np.ndarray) -> bool:
    """Whether the last fifth of the run gained under 1% of the whole gain, or only noise."""
    if len(losses) < 50:
        return False
    *_, before, last = np.array_split(losses, 5)
    noise = 2 * math.sqrt(before.var() / len(before) + last.var() / len(last))
    return bool(before.mean() - last.mean() <= max(noise, 0.01 * (losses[0] - last.mean())))
