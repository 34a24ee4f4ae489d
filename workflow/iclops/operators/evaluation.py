"""Score methods on the same prompts and queries."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.scores import Estimate, Score, mean_of, ratio_of_means
from iclops.operators.rollouts import roll_out
from iclops.operators.tasks import UNGROUPED, Learner, Tasks

QUERIES = 4
"""The most that are asked of one prompt, unless it is from a trajectory, which has one."""
_BLOCK = 2**22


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
            return roll_out(learned, query, rollout) if rollout else learned(query)
        except IclopsError as error:
            raise IclopsError(f"{self.name}: {error}") from error


class _Sums(NamedTuple):
    """Each has the shape (tasks, queries or steps)."""

    error_norm: np.ndarray
    truth_norm: np.ndarray
    error_l1: np.ndarray
    truth_l1: np.ndarray


def evaluate(
    methods: list[Method], tasks: Tasks, protocol: Protocol, lengths: tuple[int, ...]
) -> Iterator[Score]:
    groups = [str(group) for group in np.unique(tasks.groups)]
    for length in lengths:
        for method in methods:
            sums = {group: _sums(method, tasks, group, protocol, length) for group in groups}
            for step in range(1, (protocol.rollout or 1) + 1):
                horizon = step if protocol.rollout else None
                for group, metric, estimate in _estimates(sums, horizon):
                    yield Score(method.name, metric, length, estimate, group, method.model, horizon)


def _sums(method: Method, tasks: Tasks, group: str, protocol: Protocol, length: int) -> _Sums:
    numbers, parts = np.flatnonzero(tasks.groups == group), []
    block = max(1, _BLOCK // tasks.inputs[0].size)
    for chosen in np.split(numbers, range(block, len(numbers), block)):
        questions = protocol.questions(tasks, chosen, length)
        truth = questions.truth.astype(np.float64)
        error = method.answer(group, questions, protocol.rollout) - truth
        flat = [each.reshape(*truth.shape[:2], -1) for each in (error, truth)]
        parts.append([np.linalg.norm(each, order, axis=2) for order in (2, 1) for each in flat])
    sums = _Sums(*np.concatenate(parts, axis=1))
    if not sums.truth_norm.all():
        raise IclopsError(
            "a test task's answer is 0 everywhere and so has no relative error; leave it out"
        )
    return sums


def _estimates(sums: dict[str, _Sums], horizon: int | None) -> Iterator[tuple[str, str, Estimate]]:
    """Each group's scores, and their means. Pooling would let large values outweigh the others."""
    columns = slice(horizon - 1, horizon) if horizon else slice(None)
    found: dict[str, dict[str, Estimate]] = {"relative_error": {}, "relative_l1": {}}
    for group, whole in sums.items():
        part = _Sums(*(each[:, columns] for each in whole))
        found["relative_error"][group] = mean_of((part.error_norm / part.truth_norm).mean(axis=1))
        found["relative_l1"][group] = ratio_of_means(part.error_l1.sum(1), part.truth_l1.sum(1))
    for metric, by_group in found.items():
        overall = {UNGROUPED: _mean(list(by_group.values()))}
        for group, estimate in (overall | by_group).items():
            yield group, metric, estimate


def _mean(estimates: list[Estimate]) -> Estimate:
    values, stderrs = zip(*estimates, strict=True)
    stderr = None if None in stderrs else float(np.linalg.norm(stderrs)) / len(values)
    return Estimate(float(np.mean(values)), stderr)
