"""Train a network on prompts of explicit pairs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.operators.batches import Batch, Prompter
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.predicting import answer_of, network_of
from iclops.operators.settings import OperatorTraining
from iclops.operators.tasks import Tasks
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective
from iclops.training.settings import training_count

_EXACT = 1e-4  # a relative error below this gains little, and the root would be too steep


def train_operator(
    model: Builder,
    settings: OperatorTraining,
    tasks: Tasks,
    layout: Layout,
    symmetries: tuple[Symmetry, ...],
    seed: int,
    session: Session,
    sees_pairs: bool = True,
) -> Fit:
    """Without `sees_pairs`, this trains the baseline `no_prompt`, on the very same queries."""
    network = seeded(lambda: network_of(model, layout, sees_pairs), seed)
    numbers = np.split(np.arange(len(tasks)), [training_count(len(tasks), settings.validation)])
    training, validation = (
        Prompter(tasks, part, layout, symmetries, settings.queries) for part in numbers
    )

    # A short prompt of frames is often hopeless, and a root lessens its weight. Among pairs, it
    # would neglect the hardest kinds of task.
    power = 0.5 if layout.evolves else 1.0

    def sample(prompter: Prompter, rng: np.random.Generator) -> Batch:
        return prompter.draw(rng, settings.batch, int(rng.choice(settings.prompt_length.mix)))

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        answer = answer_of(network, layout, batch.inputs, batch.outputs, batch.query)
        errors = _relative_errors(answer, batch.truth, layout.output_channels)
        return (errors + _EXACT).pow(power).mean()

    longest, count = settings.prompt_length.longest, settings.calibration_tasks(layout)
    calibrate(network, lambda: training.draw(stream(seed, "calibration"), count, longest))
    objective = Objective(
        partial(sample, training),
        loss,
        partial(sample, validation) if settings.validation else None,
    )
    recipe = Recipe(settings.steps, settings.rate, settings.optimiser, seed)
    fit = optimise(network, objective, recipe, session)
    return replace(fit, history=fit.history ** (1 / power))


def calibrate(network: nn.Module, draw: Callable[[], Batch]) -> None:
    if method := getattr(network, "calibrate", None):
        with torch.no_grad():
            method(*draw()[:2])


def _relative_errors(predicted: Tensor, truth: Tensor, channels: int) -> Tensor:
    """For each task and channel, the mean norm of the errors over that of the answers."""
    errors, sizes = (
        array.flatten(2).unflatten(2, (-1, channels)).double().norm(dim=2).mean(1)
        for array in (predicted - truth, truth)
    )
    usual = sizes.mean(0)  # a task's answers may be 0, and so may a whole channel
    return errors / torch.where(usual > 0, sizes + 0.01 * usual, 1)
