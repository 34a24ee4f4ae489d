"""Train a network on prompts of explicit pairs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import nn

from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.operators.batch import Batch
from iclops.operators.layout import Grid, Layout
from iclops.operators.losses import Lesson, OperatorLoss, lesson_of
from iclops.operators.predicting import as_tensors, calibrate, in_channels_of, network_of
from iclops.operators.prompter import Prompter
from iclops.operators.resampling import gridded_tasks, on_grid
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import load_state, seeded, state_of
from iclops.training.objective import Objective
from iclops.training.settings import training_count

log = logging.getLogger(__name__)

_OTHER_UNITS = 10
_RESTARTS = 1 / 8  # the share of a sliding window's steps whose queries do not follow the prompt


class Trainable(Builder, Protocol):
    """What a training reads of an `OperatorModel`, which imports this module."""

    @property
    def slides(self) -> bool | None: ...
    @property
    def reads_points(self) -> bool: ...
    def _grid_for(self, given: Layout, built: Layout, trained: Sequence[Layout]) -> Grid: ...


def train_operator(model: Trainable, training: TrainingTasks, session: Session) -> Fit:
    settings, seed = training.settings, training.seed
    layout, layouts = training.layout, [part.layout for part in training.parts]
    network = seeded(lambda: network_of(model, layout, training.sees_pairs), seed)
    inner = network if training.sees_pairs else network.get_submodule("network")
    slides, is_causal = bool(model.slides), getattr(inner, "_reads_earlier_queries", False)
    grids = [
        model._grid_for(each, layout, layouts) if training.sees_pairs else layout.grid
        for each in layouts
    ]
    parts = [
        part if model.reads_points else _gridded(part, grid)
        for part, grid in zip(training.parts, grids, strict=True)
    ]
    shares = np.array([part.weight for part in parts]) / sum(part.weight for part in parts)
    prompters = zip(*(_split(part, settings.validation) for part in parts), strict=True)
    trained, held_out = (_Sampler(p, shares, grids, settings, slides, is_causal) for p in prompters)

    _calibrate(network, layout, trained.prompters, settings, stream(seed, "calibration"))
    if training.start is not None:
        _continue(inner, training.start)
    loss = OperatorLoss(layout, settings.rollout, slides, settings.loss)
    objective = Objective(trained, loss, held_out if settings.validation else None, loss.shown)
    options = settings.weight_decay, settings.snapshots
    recipe = Recipe(settings.steps, settings.rate, settings.optimiser, seed, *options)
    return optimise(network, objective, recipe, session)


def _continue(network: nn.Module, stored: Arrays) -> None:
    """The network keeps the units of its calibration, if the stored ones are far from them."""
    own = state_of(network)
    buffers = [name for name, _ in network.named_buffers() if name in own and "known." not in name]
    load_state(network, stored)
    if "read_input.spread" not in own:
        return
    for name in ("read_input", "read_output"):
        mean, spread = own[f"{name}.mean"], own[f"{name}.spread"]
        old_mean, old = stored[f"{name}.mean"], stored[f"{name}.spread"]
        is_used = (mean != 0) | (spread != 1)  # the tasks may lack a channel
        reach = np.maximum(spread + np.abs(mean - old_mean), old * (old / spread)) / old
        if (reach[is_used] > _OTHER_UNITS).any():
            log.info("the tasks are in other units than the model's, so it takes theirs")
            load_state(network, stored | {each: own[each] for each in buffers})


def _gridded(part: Part, grid: Grid) -> Part:
    if not part.layout.box:
        return part
    layout = part.layout.gridded(grid)
    return part._replace(tasks=gridded_tasks(part.tasks, part.layout, layout), layout=layout)


def _split(part: Part, share: float) -> list[Prompter]:
    """Into the training tasks and the validation tasks."""
    count = len(part.tasks)
    numbers = np.split(np.arange(count), [training_count(count, share)])
    return [Prompter(part.tasks, each, part.layout, part.symmetries) for each in numbers]


@dataclass(frozen=True)
class _Sampler:
    """A step's tasks are all of one part."""

    prompters: Sequence[Prompter]
    shares: np.ndarray
    grids: Sequence[Grid]
    settings: OperatorTraining
    slides: bool
    is_causal: bool
    """Whether the network forecasts from each of several consecutive queries in one pass."""

    def __call__(self, rng: np.random.Generator) -> Lesson:
        settings, mix = self.settings, self.settings.prompt_length.mix
        part = rng.choice(len(self.shares), p=self.shares) if len(self.shares) > 1 else 0
        length, queries, gap = int(rng.choice(mix)), settings.queries, False
        if self.slides:
            queries, gap = 1, rng.random() < _RESTARTS
            if self.is_causal and settings.rollout == 1:  # one pass has every length
                length = length if gap else min(mix)
                queries = max(mix) + 1 - length
        prompter = self.prompters[part]
        batch = prompter.draw(rng, settings.batch, length, queries + settings.rollout - 1, gap)
        return lesson_of(as_tensors(_on(batch, self.grids[part])))


def _on(batch: Batch, grid: Grid) -> Batch:
    """Any points that are still scattered are for a network that reads them so."""
    return batch if batch.layout.box else on_grid(batch, grid)[0]


def _calibrate(
    network: nn.Module,
    layout: Layout,
    prompters: Sequence[Prompter],
    settings: OperatorTraining,
    rng: np.random.Generator,
) -> None:
    """The network sees prompts of all the parts at once."""
    count, longest = settings.calibration_tasks(layout), settings.prompt_length.longest
    each = (p.draw(rng, -(-count // len(prompters)), longest, settings.queries) for p in prompters)
    batches = [
        in_channels_of(network, layout, as_tensors(_on(b, layout.grid)).of_queries(0, 0))
        for b in each
    ]
    names = "inputs", "outputs", *batches[0].known
    calibrate(network, **{name: torch.cat([getattr(b, name) for b in batches]) for name in names})
