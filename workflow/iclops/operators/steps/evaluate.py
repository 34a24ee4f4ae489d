"""Score the models of one problem and seed, in and out of domain, beside the baselines."""

from functools import cache
from pathlib import Path

import numpy as np

from iclops.core.artefacts import MODEL, write_arrays, write_scores, write_titles
from iclops.core.errors import IclopsError
from iclops.core.job import Job
from iclops.core.notes import log
from iclops.core.own_code import own_attribute, own_object
from iclops.core.stored import STAGES, StoredModel
from iclops.core.weights import Arrays, prefixed, section
from iclops.operators import baselines
from iclops.operators.baselines import learner_of
from iclops.operators.evaluation import Method, Protocol, evaluate
from iclops.operators.family import AnyOperators, Operators
from iclops.operators.layout import Layout
from iclops.operators.predicting import stored_predictor
from iclops.operators.task_files import read_tasks
from iclops.operators.tasks import Learner, Predictor, Tasks

_TUNING_TASKS, _TUNING_VALUES = 200, 2**21
_MOST_EXAMPLES = 4


def run(
    job: Job,
    shifts: list[tuple[str, AnyOperators]],
    lengths: tuple[int, ...],
    rollout: int | None,
    average_views: bool,
    own_baselines: list[str],
) -> None:
    layout, protocol = shifts[0][1].layout, Protocol(max(lengths), rollout)
    methods = []
    folders = zip(job.numbered("model"), job.numbered("no_prompt"), strict=True)
    for index, pair in enumerate(folders):
        model, blind = (StoredModel.open(folder / MODEL) for folder in pair)
        for name, stage in STAGES.items():
            methods.append(_fixed(name, _predictor(model, stage, average_views), index))
        methods.append(_fixed("no_prompt", _predictor(blind, "weights", average_views), index))
    if layout.evolves:
        methods.append(_fixed("last_frame", baselines.last_frame))
    methods.append(_fixed("nearest_pair", baselines.nearest_pair))
    methods.append(
        _kernel_ridge(read_tasks(job.inputs["tasks for tuning"], layout.evolves), layout)
    )
    for own in own_baselines:
        methods.append(_fixed(own_attribute(own), baselines.task_by_task(own, own_object(own))))

    scores, examples = [], []
    for index, (shift, family) in enumerate(shifts):
        tasks = read_tasks(job.inputs[f"tasks {index}"], layout.evolves)
        _check_answers(shift, tasks, protocol)
        scored = methods + _known_form(family, tasks)
        found = evaluate(scored, tasks, protocol, lengths, layout.output_channels)
        scores += [(shift, score) for score in found]
        examples += _examples(methods[0], shift, tasks, protocol, layout)
    write_scores(job.out, scores, "l2")
    _write_examples(job.out, examples)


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


def _predictor(model: StoredModel, stage: str, average_views: bool) -> Predictor:
    return stored_predictor(model.description, section(stage, model._arrays), average_views)


def _fixed(name: str, predict: Predictor, model: int | None = None) -> Method:
    return Method(name, lambda group, length: learner_of(predict), model)


def _kernel_ridge(training: Tasks, layout: Layout) -> Method:
    """Kernel ridge, tuned for each length and group. A held-out group is tuned on all others."""

    @cache
    def tuned(group: str, length: int) -> Learner:
        numbers = np.flatnonzero((training.groups == group) | (group not in training.groups))
        count = min(_TUNING_TASKS, max(4, _TUNING_VALUES // training.inputs[0].size))
        length = min(length, training.pairs - 1)
        questions = Protocol(length, None).questions(training, numbers[:count], length)
        return learner_of(baselines.tuned_kernel_ridge(layout, *questions))

    return Method("kernel_ridge", tuned)


def _known_form(family: Operators, tasks: Tasks) -> list[Method]:
    fits = {str(group): family._informed_fit(str(group)) for group in np.unique(tasks.groups)}
    known = {group: fit for group, fit in fits.items() if fit}
    return [Method("known_form", lambda group, length: known[group])] if known else []


def _examples(
    method: Method, shift: str, tasks: Tasks, protocol: Protocol, layout: Layout
) -> list[tuple[str, Arrays]]:
    """The first task of each group, titled by group and shift, as (count, grid…, channels)."""
    examples = []
    for group, first in zip(*np.unique(tasks.groups, return_index=True), strict=True):
        questions = protocol.questions(tasks, np.array([first]), protocol.longest)
        arrays = questions._asdict() | {
            "prediction": method.answer(group, questions, protocol.rollout)
        }
        shaped = {name: a[0].reshape(a.shape[1], *layout.grid, -1) for name, a in arrays.items()}
        examples.append((f"{group} {shift}", shaped))
    return examples


def _write_examples(folder: Path, examples: list[tuple[str, Arrays]]) -> None:
    chosen = np.linspace(0, len(examples) - 1, min(len(examples), _MOST_EXAMPLES)).round()
    titles, arrays = zip(*(examples[int(place)] for place in chosen), strict=True)
    for place, each in enumerate(arrays):
        write_arrays(folder, prefixed(f"example.{place}", each))
    write_titles(folder, titles)
