"""Train a network on prompts of explicit pairs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np
import torch
from torch import nn

from iclops.core.method import Builder
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import Arrays
from iclops.operators.batch import Batch
from iclops.operators.layout import Grid, Layout, Symmetry
from iclops.operators.losses import Minibatch, OperatorLoss, minibatch_of
from iclops.operators.predicting import as_tensors, calibrate, in_channels_of, network_of
from iclops.operators.resampling import gridded_tasks, on_grid
from iclops.operators.settings import TrainingTasks
from iclops.operators.tasks import Tasks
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


@dataclass(frozen=True)
class Prompter:
    """Draws training prompts from stored tasks."""

    tasks: Tasks
    numbers: np.ndarray
    """The tasks to draw from."""
    layout: Layout
    symmetries: tuple[Symmetry, ...]

    def draw(
        self, rng: np.random.Generator, count: int, length: int, queries: int, gap: bool = False
    ) -> Batch:
        """`count` prompts of `length` pairs, each with up to so many queries that it does not hold.

        Along a trajectory the queries follow the prompt, at once or after a `gap`. An earlier one's
        answer would be one of its inputs.
        """
        tasks = rng.choice(self.numbers, (count, 1))
        taken = min(length + queries, self.tasks.pairs)
        spare = self.tasks.pairs - taken
        if self.layout.evolves:
            skipped = int(rng.integers(spare)) + 1 if gap and spare else 0
            pairs = rng.integers(spare - skipped + 1, size=(count, 1)) + np.arange(taken)
            pairs[:, length:] += skipped
        else:
            pairs = rng.random((count, self.tasks.pairs)).argsort(axis=1)[:, :taken]
        batch = self.tasks.batch(self.layout, tasks, pairs, length)
        for task in range(count if self.symmetries else 0):
            self._vary(rng, batch.of_tasks(task))
        return batch

    def _vary(self, rng: np.random.Generator, task: Batch) -> None:
        """Apply one random symmetry to all of one task's arrays, in place."""
        values = [task.inputs, task.outputs, task.query, task.truth]
        for axis, size in enumerate(self.layout.grid, start=1):
            distance = rng.integers(size) if "shift" in self.symmetries else 0
            is_reflected = "reflect" in self.symmetries and rng.random() < 0.5
            order = np.roll(np.arange(size), distance)[:: -1 if is_reflected else 1]
            for array in (*values, *task.known.values()):
                array[:] = array.take(order, axis)
        if "negate" in self.symmetries and rng.random() < 0.5:
            for array in values:
                array *= -1


def train_operator(model: Trainable, training: TrainingTasks, session: Session) -> Fit:
    settings, layout, parts = training.settings, training.layout, training.parts
    network = seeded(lambda: network_of(model, layout, training.sees_pairs), training.seed)
    inner = network if training.sees_pairs else network.get_submodule("network")
    grids, trained, held_out = [], [], []
    for tasks, own, symmetries, _ in parts:
        grid = model._grid_for(own, layout, [part.layout for part in parts])
        grids.append(grid if training.sees_pairs else layout.grid)
        if own.box and not model.reads_points:
            tasks, own = gridded_tasks(tasks, own, own.gridded(grids[-1])), own.gridded(grids[-1])
        count = training_count(len(tasks), settings.validation)
        trained.append(Prompter(tasks, np.arange(count), own, symmetries))
        held_out.append(Prompter(tasks, np.arange(count, len(tasks)), own, symmetries))
    shares = np.array([part.weight for part in parts]) / sum(part.weight for part in parts)

    def sample(prompters: Sequence[Prompter], rng: np.random.Generator) -> Minibatch:
        """A step's tasks are all of one part."""
        part, mix = rng.choice(len(parts), p=shares) if parts[1:] else 0, settings.prompt_length.mix
        length, queries, gap = int(rng.choice(mix)), settings.queries, False
        if model.slides:
            queries, gap = 1, rng.random() < _RESTARTS
            # A causal network forecasts from prompts of every length in one pass.
            if getattr(inner, "_reads_earlier_queries", False) and settings.rollout == 1:
                length = length if gap else min(mix)
                queries = max(mix) + 1 - length
        asked = queries + settings.rollout - 1
        batch = prompters[part].draw(rng, settings.batch, length, asked, gap)
        return minibatch_of(_on(batch, grids[part]))

    _calibrate(network, training, trained)
    if training.start is not None:
        _continue(inner, training.start)
    loss = OperatorLoss(layout, settings.rollout, bool(model.slides), settings.loss)
    validation = partial(sample, held_out) if settings.validation else None
    objective = Objective(partial(sample, trained), loss, validation, loss.shown)
    options = settings.weight_decay, settings.snapshots
    recipe = Recipe(settings.steps, settings.rate, settings.optimiser, training.seed, *options)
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


def _on(batch: Batch, grid: Grid) -> Batch:
    """As tensors. Any points that are still scattered are for a network that reads them so."""
    return as_tensors(batch if batch.layout.box else on_grid(batch, grid)[0])


def _calibrate(network: nn.Module, training: TrainingTasks, prompters: Sequence[Prompter]) -> None:
    """The network sees prompts of all the parts at once."""
    layout, settings, rng = training.layout, training.settings, stream(training.seed, "calibration")
    count, batches = -(-settings.calibration_tasks(layout) // len(prompters)), []
    for prompter in prompters:
        batch = prompter.draw(rng, count, settings.prompt_length.longest, settings.queries)
        batches.append(in_channels_of(network, layout, _on(batch, layout.grid).of_queries(0, 0)))
    names = "inputs", "outputs", *batches[0].known
    calibrate(network, **{name: torch.cat([getattr(b, name) for b in batches]) for name in names})
