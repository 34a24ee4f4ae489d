"""The test tasks of one shift, and what is asked of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iclops.core.metric import Outcome
from iclops.core.scores import UNGROUPED, has_diverged
from iclops.core.scoring import Predictor, TestSet
from iclops.operators.batch import Batch, Predict, over_channels
from iclops.operators.layout import Layout
from iclops.operators.resampling import on_grid
from iclops.operators.rollouts import Rolling
from iclops.operators.tasks import Learner, Map, Tasks

QUERIES = 4
"""The most queries that are asked of one prompt. A prompt from a trajectory has just one."""
_BLOCK = 2**23  # values of the prompts and answers that are scored at once


class TestPart(NamedTuple):
    """The test tasks of one family. A mix has several."""

    tasks: Tasks
    layout: Layout
    name: str = UNGROUPED
    known_form: Callable[[str], Learner | None] = lambda group: None
    seen: Tasks | None = None
    """The tasks with noise."""
    numbers: np.ndarray | None = None
    """The places of the split's tasks in a recording. These are the first of them."""


@dataclass(frozen=True)
class Protocol:
    """Prompts of every length end with the same pair, and so they all get the same queries."""

    longest: int
    rollout: int | None
    restarts: bool = False
    """If so, a task's frames are the longest prompt's and then those of another trajectory. Its
    prompts all begin with the first pair instead, at the time of that trajectory's start."""

    def questions(self, part: TestPart, numbers: np.ndarray, length: int) -> Batch:
        """For a trajectory, the truth is the frames that follow its one query."""
        tasks, layout, asked = part.tasks, part.layout, self.longest + self.restarts
        steps = (self.rollout or 1) * layout.evolves
        first = 0 if self.restarts else asked - length
        last = min(asked + (steps or QUERIES), tasks.pairs)
        chosen = numbers[:, None], np.r_[first : first + length, asked:last][None], length
        batch = tasks.batch(layout, *chosen)
        if part.seen is not None and part.seen is not tasks:
            batch = part.seen.batch(layout, *chosen)._replace(truth=batch.truth)
        return batch._replace(query=batch.query[:, : 1 if steps else None], steps=steps)


class Trial(NamedTuple):
    questions: Batch
    group: str
    part: str = UNGROUPED
    known_form: Learner | None = None
    """The family's own fit of this group's equation."""


class Answers(NamedTuple):
    """What a predictor gives for a trial."""

    prediction: np.ndarray
    bounds: np.ndarray | None = None
    """On the relative error, of shape (tasks, steps)."""
    parts: np.ndarray | None = None
    """For each task, the part of a forecaster that was chosen."""


def stepping(predict: Predict) -> Predictor:
    """From a method that looks one step ahead."""
    return Predictor(lambda trial: Answers(Rolling(predict)(trial.questions)))


def learning(learn: Callable[[Trial], Map | None]) -> Predictor:
    """From a method that reads a prompt once. Scattered points reach it on a grid."""

    def answer(trial: Trial) -> Answers | None:
        batch, back = on_grid(trial.questions)
        if (learned := learn(trial._replace(questions=batch))) is None:
            return None
        return Answers(back(Rolling(lambda asked: learned(asked.query))(batch)))

    return Predictor(answer)


@dataclass(frozen=True, kw_only=True)
class Forecast(Outcome):
    """The prediction and the truth are 0 at masked points."""

    layout: Layout
    mask: np.ndarray | None = None
    bound: np.ndarray | None = None
    parts: np.ndarray | None = None
    whole: "Forecast | None" = None
    """At a rollout's first step: all its steps, as if they were queries."""

    @cached_property
    def is_lost(self) -> np.ndarray:
        """For each task and query, whether the answer has diverged."""
        return has_diverged(self.prediction, 2)

    @cached_property
    def error(self) -> np.ndarray:
        """The prediction less the truth. It is infinite for an answer that has diverged."""
        error = self.prediction - self.truth
        error[self.is_lost] = np.inf
        return error

    def in_users_units(self) -> tuple[np.ndarray, np.ndarray]:
        if self.mask is None:
            return self.prediction, self.truth
        hidden = np.broadcast_to(over_channels(self.mask, self.truth), self.truth.shape)
        return np.ma.array(self.prediction, mask=hidden), np.ma.array(self.truth, mask=hidden)


@dataclass(frozen=True)
class OperatorTests(TestSet):
    parts: Sequence[TestPart]
    protocol: Protocol

    def trials(self, length: int, most: int | None = None) -> Iterator[Trial]:
        """Of the `most` first tasks of each group."""
        functions = self.protocol.longest + (self.protocol.rollout or QUERIES)
        for part in self.parts:
            tasks = part.tasks
            size = functions * max(tasks.inputs[0, 0].size, tasks.outputs[0, 0].size)
            block = max(1, _BLOCK // size)
            for group in map(str, np.unique(tasks.groups)):
                numbers = np.flatnonzero(tasks.groups == group)[:most]
                label = group if part.name == UNGROUPED else part.name
                for chosen in np.split(numbers, range(block, len(numbers), block)):
                    questions = self.protocol.questions(part, chosen, length)
                    yield Trial(questions, label, part.name, part.known_form(group))

    def outcomes(
        self, trial: Trial, predictor: Predictor, answers: Answers, seconds: float
    ) -> Iterator[Forecast]:
        """Each step of a rollout, or all queries together; and then each of several channels."""
        batch, rollout = trial.questions, self.protocol.rollout
        layout, mask = batch.layout, batch.mask_of_answers
        arrays = [np.asarray(each, np.float64) for each in (answers.prediction, batch.truth)]
        if mask is not None:
            arrays = [np.where(over_channels(mask, each), 0, each) for each in arrays]
        channels: dict[str | None, list[np.ndarray]] = {None: arrays}
        for place in range(layout.output_channels if layout.output_channels > 1 else 0):
            name = f"channel-{layout.names[place] if layout.names else place + 1}"
            name = name if trial.part == UNGROUPED else f"{trial.part}/{name}"
            channels[name] = [np.ascontiguousarray(each[..., place]) for each in arrays]

        def forecast(channel: str | None, steps: slice, horizon: int | None) -> Forecast:
            prediction, truth = (each[:, steps] for each in channels[channel])
            return Forecast(
                prediction=prediction,
                truth=truth,
                seconds=seconds,
                horizon=horizon,
                channel=channel,
                layout=layout,
                mask=mask,
                bound=None if answers.bounds is None else answers.bounds[:, (horizon or 1) - 1],
                parts=answers.parts,
                whole=forecast(channel, slice(None), None) if horizon == 1 else None,
            )

        for horizon in range(1, rollout + 1) if rollout else [None]:
            steps = slice(horizon - 1, horizon) if horizon else slice(None)
            yield from (forecast(channel, steps, horizon) for channel in channels)
