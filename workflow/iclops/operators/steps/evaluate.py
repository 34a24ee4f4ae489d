"""Score the models of one problem and seed, in and out of domain, beside the baselines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from iclops.core.artefacts import write_arrays, write_titles
from iclops.core.errors import IclopsError
from iclops.core.evaluation import Scoring, evaluate
from iclops.core.job import Job
from iclops.core.notes import log
from iclops.core.scoring import Predictor
from iclops.core.settings import Settings
from iclops.core.streams import stream
from iclops.core.weights import Arrays, prefixed
from iclops.operators.family import AnyOperators, SolvedEquations
from iclops.operators.task_files import read_tasks
from iclops.operators.tasks import Tasks
from iclops.operators.test_set import OperatorTests, Protocol, Trial
from iclops.operators.training_set import TrainingSet

_MOST_EXAMPLES = 4


class Tests(Settings):
    shifts: list[tuple[str, AnyOperators]]
    rollout: int | None
    average_views: bool
    start: str


def run(job: Job, scoring: Scoring, tests: Tests, training: list[None]) -> None:
    """Each model's training tasks are an input, and need no settings in `training`."""
    layout = tests.shifts[0][1].layout
    protocol = Protocol(max(scoring.lengths), tests.rollout, tests.start != "last")
    examples: list[tuple[str, Arrays]] = []

    def training_set(model: int) -> TrainingSet:
        return TrainingSet(layout, job.inputs_of(model), tests.average_views)

    def test_sets() -> Iterator[tuple[str, OperatorTests]]:
        first = training_set(0).stored_predictor("model")
        for index, (shift, family) in enumerate(tests.shifts):
            tasks = read_tasks(job.inputs[f"tasks {index}"], layout.evolves)
            channels = layout.output_channels
            noise = family.noise if isinstance(family, SolvedEquations) else 0
            seen = tasks.with_noise(stream(0, "test noise"), noise, channels)
            if protocol.restarts:
                tasks, seen = (_restarted(each, protocol, tests.start) for each in (tasks, seen))
            _check_answers(shift, tasks, protocol)
            test = OperatorTests(tasks, protocol, channels, family._informed_fit, seen)
            examples.extend(_examples(first, shift, test, layout.grid))
            yield shift, test

    evaluate(job, scoring, training_set, test_sets())
    _write_examples(job.out, examples)


def _restarted(tasks: Tasks, protocol: Protocol, start: str) -> Tasks:
    """Each prompt's frames, followed by those of the trajectory that is to be forecast."""
    frames = tasks.frames
    assert frames is not None
    pairs = (frames[::2], frames[1::2]) if start == "new" else (frames, np.roll(frames, -1, axis=0))
    if len(frames) < 2:
        raise IclopsError("test.start: next needs two test tasks at least")
    return Tasks.of_frames(np.concatenate([pairs[0][:, : protocol.longest + 1], pairs[1]], axis=1))


def _check_answers(shift: str, tasks: Tasks, protocol: Protocol) -> None:
    answers = (protocol.questions(tasks, np.array([n]), 1).truth[0] for n in range(len(tasks)))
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


def _examples(
    predictor: Predictor, shift: str, test: OperatorTests, grid: tuple[int, ...]
) -> Iterator[tuple[str, Arrays]]:
    """The first task of each group, titled by group and shift, as (count, grid…, channels)."""
    for group, first in zip(*np.unique(test.tasks.groups, return_index=True), strict=True):
        numbers, protocol = np.array([first]), test.protocol
        questions = protocol.questions(test.tasks, numbers, protocol.longest, test.seen)
        answers = test.answer(predictor, Trial(questions, group))
        assert answers
        arrays = questions._asdict() | {"prediction": answers.prediction}
        shaped = {name: a[0].reshape(a.shape[1], *grid, -1) for name, a in arrays.items()}
        yield f"{group} {shift}", shaped


def _write_examples(folder: Path, examples: list[tuple[str, Arrays]]) -> None:
    chosen = np.linspace(0, len(examples) - 1, min(len(examples), _MOST_EXAMPLES)).round()
    titles, arrays = zip(*(examples[int(place)] for place in chosen), strict=True)
    for place, each in enumerate(arrays):
        write_arrays(folder, prefixed(f"example.{place}", each))
    write_titles(folder, titles)
