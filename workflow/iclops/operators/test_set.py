"""The test tasks of one shift, and what is asked of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.metric import Outcome
from iclops.core.scores import has_diverged
from iclops.core.scoring import Predictor, TestSet
from iclops.operators.tasks import Learner, Map, Predict, Tasks

QUERIES = 4
"""The most queries that are asked of one prompt. A prompt from a trajectory has just one."""
_BLOCK = 2**23  # values of the prompts and answers that are scored at once


class Questions(NamedTuple):
    """Each has the shape (tasks, pairs or queries, points…)."""

    inputs: np.ndarray
    outputs: np.ndarray
    query: np.ndarray
    truth: np.ndarray
    """For a trajectory, these are the frames that follow its one query."""


@dataclass(frozen=True)
class Protocol:
    """Prompts of every length end with the same pair, and so they all get the same queries."""

    longest: int
    rollout: int | None
    restarts: bool = False
    """If so, a task's frames are the longest prompt's and then those of another trajectory. Its
    prompts all begin with the first pair instead, at the time of that trajectory's start."""

    def questions(
        self, tasks: Tasks, numbers: np.ndarray, length: int, seen: Tasks | None = None
    ) -> Questions:
        """`seen` is the tasks with noise."""
        seen, asked = seen or tasks, self.longest + self.restarts
        queries, answers = (QUERIES, QUERIES) if tasks.frames is None else (1, self.rollout or 1)
        prompt = slice(length) if self.restarts else slice(asked - length, asked)
        return Questions(
            seen.inputs[numbers, prompt],
            seen.outputs[numbers, prompt],
            seen.inputs[numbers, asked : asked + queries],
            tasks.outputs[numbers, asked : asked + answers],
        )


class Trial(NamedTuple):
    """A predictor answers it with a `Map` from queries to predictions, so a rollout fits once."""

    questions: Questions
    group: str
    known_form: Learner | None = None
    """The family's own fit of this group's equation."""


class Answers(NamedTuple):
    """What a predictor gives in place of a `Map`, if it makes its own rollouts and bounds them."""

    prediction: np.ndarray
    bounds: np.ndarray | None = None
    """Of shape (tasks, steps)."""
    parts: np.ndarray | None = None
    """For each task, the part of a forecaster that was chosen."""


def on_prompt(predict: Predict) -> Predictor:
    """From a function of (inputs, outputs, query), each of shape (tasks, pairs, points…)."""

    def checked(inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        answer, shape = predict(inputs, outputs, query), (*query.shape[:2], *outputs.shape[2:])
        if np.shape(answer) != shape:
            raise IclopsError(f"it must return the shape {shape}, not {np.shape(answer)}")
        return answer

    return Predictor(lambda trial: partial(checked, *trial.questions[:2]))


@dataclass(frozen=True, kw_only=True)
class Forecast(Outcome):
    error: np.ndarray
    """The prediction less the truth, in float64. It is infinite for an answer that has diverged."""
    bound: np.ndarray | None = None
    parts: np.ndarray | None = None


@dataclass(frozen=True)
class OperatorTests(TestSet):
    tasks: Tasks
    protocol: Protocol
    channels: int = 1
    known_form: Callable[[str], Learner | None] = lambda group: None
    seen: Tasks | None = None

    def trials(self, length: int) -> Iterator[Trial]:
        tasks, functions = self.tasks, length + (self.protocol.rollout or QUERIES)
        size = functions * max(tasks.inputs[0, 0].size, tasks.outputs[0, 0].size)
        block = max(1, _BLOCK // size)
        for group in map(str, np.unique(tasks.groups)):
            numbers, known = np.flatnonzero(tasks.groups == group), self.known_form(group)
            for chosen in np.split(numbers, range(block, len(numbers), block)):
                yield Trial(self.protocol.questions(tasks, chosen, length, self.seen), group, known)

    def answer(self, predictor: Predictor, trial: Trial) -> Answers | None:
        if not callable(learned := predictor.answer(trial)):
            return learned
        query, rollout = trial.questions.query, self.protocol.rollout
        return Answers(rolled_out(learned, query, rollout) if rollout else learned(query))

    def outcomes(
        self, trial: Trial, predictor: Predictor, answers: Answers, seconds: float
    ) -> Iterator[Forecast]:
        """Each step of a rollout, or all queries together; and then each of several channels."""
        truth, rollout = trial.questions.truth.astype(np.float64), self.protocol.rollout
        error = (answer := answers.prediction) - truth
        error[has_diverged(answer, 2)] = np.inf
        arrays = {"prediction": answer, "truth": truth, "error": error}
        for horizon in range(1, rollout + 1) if rollout else [None]:
            steps = slice(horizon - 1, horizon) if horizon else slice(None)
            for channel in [None, *(range(1, self.channels + 1) if self.channels > 1 else ())]:
                part = (slice(None), steps, ..., channel - 1 if channel else slice(None))
                parts = {name: array[part] for name, array in arrays.items()}
                bound = None if answers.bounds is None else answers.bounds[:, (horizon or 1) - 1]
                yield Forecast(
                    **parts,
                    bound=bound,
                    parts=answers.parts,
                    seconds=seconds,
                    horizon=horizon,
                    channel=channel,
                )


def rolled_out(step: Map, start: np.ndarray, steps: int) -> np.ndarray:
    """A task's frames are NaN from the step at which it diverges, and the other tasks go on."""
    frames, frame, is_lost = [], start, np.zeros(len(start), bool)
    for _ in range(steps):
        with np.errstate(all="ignore"):
            frame = np.array(step(frame))
        is_lost |= has_diverged(frame, 1)
        frame[is_lost] = np.nan
        frames.append(frame.copy())
        frame[is_lost] = start[is_lost]  # a method need not cope with NaN
    return np.concatenate(frames, axis=1)
