"""Score the models of one problem and seed, in and out of domain, beside the baselines."""

from collections.abc import Iterator
from functools import cache
from typing import Literal

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.evaluation import Scoring, evaluate
from iclops.core.job import Job
from iclops.core.notes import log
from iclops.core.settings import Settings
from iclops.core.streams import stream
from iclops.operators.examples import Example, examples_of, write_examples, write_predictions
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import AnyOperators, Operators, SolvedEquations
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import OperatorTests, Protocol, TestPart
from iclops.operators.training_set import TrainingSet


class Tests(Settings):
    shifts: list[tuple[str, AnyOperators]]
    rollout: int | None
    average_views: bool
    start: str
    offset: int | Literal["random"]
    pairs: int
    """Those that a trajectory needs after its offset."""


def run(
    job: Job, scoring: Scoring, tests: Tests, training: list[None], saves_predictions: bool
) -> None:
    """Each model's training tasks are an input, and need no settings in `training`."""
    layouts = {name: part.layout for name, part in tests.shifts[0][1]._parts.items()}
    protocol = Protocol(max(scoring.lengths), tests.rollout, tests.start != "last")

    @cache
    def training_set(model: int) -> TrainingSet:
        return TrainingSet(layouts, job.inputs_of(model), tests.average_views, job.device)

    models = [training_set(model).stored_predictor("model") for model in range(len(training))]
    examples, folders = list[Example](), iter(job.numbered("tasks"))

    def test_sets() -> Iterator[tuple[str, OperatorTests]]:
        for shift, family in tests.shifts:
            parts = [
                _part(name, part, Tasks.read(next(folders)), tests, protocol)
                for name, part in family._parts.items()
            ]
            for part in parts:
                _check_answers(shift, part, protocol)
            test = OperatorTests(parts, protocol)
            examples.extend(examples_of(shift, test, family._directions))
            if saves_predictions:
                write_predictions(job.out, shift, test, models)
            yield shift, test

    evaluate(job, scoring, training_set, test_sets())
    write_examples(job.out, examples, models)


def _part(name: str, family: Operators, tasks: Tasks, tests: Tests, protocol: Protocol) -> TestPart:
    layout = family.layout
    if tests.offset:
        spare = tasks.pairs - tests.pairs
        drawn = stream(0, "offsets").integers(spare + 1, size=len(tasks))
        if tests.start == "new":  # both trajectories of an equation start at one time
            drawn[1::2] = drawn[::2]
        offsets = drawn if tests.offset == "random" else np.full(len(tasks), tests.offset)
        tasks = tasks.windows(offsets, tests.pairs + 1)
    noise = family.noise if isinstance(family, SolvedEquations) else 0
    seen = tasks.with_noise(stream(0, "test noise"), noise, layout.output_channels)
    if protocol.restarts:
        tasks, seen = (_restarted(each, protocol, tests.start) for each in (tasks, seen))
    numbers = family.numbers(family.scored_on) if isinstance(family, Recorded) else None
    return TestPart(tasks, layout, name, family._informed_fit, seen, numbers)


def _restarted(tasks: Tasks, protocol: Protocol, start: str) -> Tasks:
    """Each prompt's frames, followed by those of the trajectory that is to be forecast."""
    if len(tasks) < 2:
        raise IclopsError("test.start: next needs two test tasks at least")

    def joined(each: np.ndarray) -> np.ndarray:
        each = np.broadcast_to(each, (len(each), tasks.pairs + 1, *each.shape[2:]))
        first, second = (each[::2], each[1::2]) if start == "new" else (each, np.roll(each, -1, 0))
        return np.concatenate([first[:, : protocol.longest + 1], second], axis=1)

    assert tasks.frames is not None
    return Tasks.of_frames(joined(tasks.frames), **{n: joined(a) for n, a in tasks.known.items()})


def _check_answers(shift: str, part: TestPart, protocol: Protocol) -> None:
    answers = (protocol.questions(part, np.array([n]), 1).truth[0] for n in range(len(part.tasks)))
    is_zero = np.array([[not answer.any() for answer in each] for each in answers])
    if is_zero.all(axis=0).any():
        raise IclopsError(
            f"under the shift '{shift}', every test task's answer is 0 everywhere at some step, so "
            "there is no relative error; score earlier frames"
        )
    if is_zero.any():
        log.warning(
            "the shift '%s': %d of the %d test answers are 0 everywhere, and so are left out of "
            "relative_error",
            *(shift, is_zero.sum(), is_zero.size),
        )
