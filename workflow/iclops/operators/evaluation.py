"""Score methods on the same prompts and queries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Estimate, Score, has_diverged, mean_of, ratio_of_means
from iclops.operators.tasks import UNGROUPED, Learner, Map, Tasks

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

    def questions(self, tasks: Tasks, numbers: np.ndarray, length: int) -> Questions:
        end = self.longest
        queries, answers = (QUERIES, QUERIES) if tasks.frames is None else (1, self.rollout or 1)
        return Questions(
            tasks.inputs[numbers, end - length : end],
            tasks.outputs[numbers, end - length : end],
            tasks.inputs[numbers, end : end + queries],
            tasks.outputs[numbers, end : end + answers],
        )


@dataclass(frozen=True)
class Method:
    name: str
    learner: Callable[[str, int], Learner]
    """Gives the learner for a group of tasks and a prompt length."""
    model: int | None = None

    def answer(self, group: str, questions: Questions, rollout: int | None) -> np.ndarray:
        inputs, outputs, query, _ = questions
        learned = self.learner(group, inputs.shape[1])(inputs, outputs)
        try:
            return _rolled_out(learned, query, rollout) if rollout else learned(query)
        except IclopsError as error:
            raise IclopsError(f"{self.name}: {error}") from error


def _rolled_out(step: Map, start: np.ndarray, steps: int) -> np.ndarray:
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


class _Sizes(NamedTuple):
    """Sums over the grid. Each has the shape (tasks, queries or steps, channels)."""

    error_squares: np.ndarray
    truth_squares: np.ndarray
    error_l1: np.ndarray
    truth_l1: np.ndarray

    def part(self, horizon: int | None, channel: int | None = None) -> "_Sizes":
        """Take one horizon or all queries, and one channel or the sum over all channels."""
        steps = slice(horizon - 1, horizon) if horizon else slice(None)
        channels = slice(None) if channel is None else slice(channel, channel + 1)
        return _Sizes(*(each[:, steps, channels].sum(axis=2) for each in self))


def evaluate(
    methods: list[Method], tasks: Tasks, protocol: Protocol, lengths: tuple[int, ...], channels: int
) -> Iterator[Score]:
    """Scores for each group, for each of several output `channels`, and for all together."""
    groups = [str(group) for group in np.unique(tasks.groups)]
    for length, method in product(lengths, methods):
        sizes = {g: _sizes(method, tasks, g, protocol, length, channels) for g in groups}
        for horizon in range(1, protocol.rollout + 1) if protocol.rollout else [None]:
            found = {group: _metrics(each.part(horizon)) for group, each in sizes.items()}
            rows = {UNGROUPED: _mean(list(found.values()))} | found
            for channel in range(channels) if channels > 1 else ():
                parts = [_metrics(each.part(horizon, channel)) for each in sizes.values()]
                rows[f"channel-{channel + 1}"] = _mean(parts)
            for group, metrics in rows.items():
                for metric, estimate in metrics.items():
                    yield Score(method.name, metric, length, estimate, group, method.model, horizon)


def _sizes(
    method: Method, tasks: Tasks, group: str, protocol: Protocol, length: int, channels: int
) -> _Sizes:
    numbers, parts = np.flatnonzero(tasks.groups == group), []
    functions = length + (protocol.rollout or QUERIES)
    block = max(1, _BLOCK // (functions * max(tasks.inputs[0, 0].size, tasks.outputs[0, 0].size)))
    for chosen in np.split(numbers, range(block, len(numbers), block)):
        questions = protocol.questions(tasks, chosen, length)
        truth = questions.truth.astype(np.float64)
        answer = method.answer(group, questions, protocol.rollout)
        error = answer - truth
        error[has_diverged(answer, 2)] = np.inf
        both = [np.abs(each).reshape(*truth.shape[:2], -1, channels) for each in (error, truth)]
        parts.append([(each**power).sum(axis=2) for power in (2, 1) for each in both])
    return _Sizes(*np.concatenate(parts, axis=1))


def _metrics(sizes: _Sizes) -> dict[str, Estimate]:
    """An answer that is 0 everywhere has no relative error, and counts in `relative_l1` alone."""
    if not (nonzero := sizes.truth_squares > 0).any():
        return {}
    errors = np.sqrt(
        np.where(nonzero, sizes.error_squares, 0) / np.where(nonzero, sizes.truth_squares, 1)
    )
    counts = nonzero.sum(axis=1)
    return {
        "relative_error": mean_of(errors.sum(axis=1)[counts > 0] / counts[counts > 0]),
        "relative_l1": ratio_of_means(sizes.error_l1.sum(axis=1), sizes.truth_l1.sum(axis=1)),
    }


def _mean(groups: list[dict[str, Estimate]]) -> dict[str, Estimate]:
    """The groups count alike. Pooling them would let large values outweigh the others."""
    means = {}
    for metric in groups[0]:
        values, stderrs = zip(*(group[metric] for group in groups), strict=True)
        stderr = None if None in stderrs else float(np.linalg.norm(stderrs)) / len(values)
        means[metric] = Estimate(float(np.mean(values)), stderr)
    return means
