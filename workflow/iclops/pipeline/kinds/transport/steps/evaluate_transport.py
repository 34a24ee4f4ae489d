"""Score the models of one task family and seed beside the baselines, and keep samples to draw."""

import json
import logging
from collections.abc import Callable
from itertools import islice

import numpy as np

from iclops.common.dataset import class_indices
from iclops.common.scores import Score
from iclops.common.weights import Arrays, prefixed
from iclops.pipeline.kinds.transport.steps.data_files import read_data
from iclops.pipeline.kinds.transport.steps.pool_files import class_pools, training_pools
from iclops.pipeline.steps.artefacts import MODEL, write_arrays, write_scores
from iclops.pipeline.steps.job import Job
from iclops.trained.transport import TrainedTransporter
from iclops.transport.evaluation import Method, baseline, evaluate, on_prompt
from iclops.transport.family import AnyTargets, TransportFamily
from iclops.transport.metrics import neighbour_vote
from iclops.transport.tasks import Source
from iclops.transport.trials import ClassTrials, FamilyTrials, Trial, Trials

log = logging.getLogger(__name__)

_DRAWN_TASKS = 4
_MOST_DRAWN = 20
_DECODED = 8

Classifier = Callable[[np.ndarray], np.ndarray]


def run(
    job: Job,
    families: list[tuple[str, AnyTargets]],
    held_out: list[str] | None,
    lengths: tuple[int, ...],
    count: int,
    baselines: list[str],
    timing: bool,
    seed: int,
) -> None:
    """A synthetic family comes with its shifts in `families`, and a data set with `held_out`."""
    models = [TrainedTransporter.open(folder / MODEL) for folder in job.numbered("model")]
    source, pools = models[0].source, training_pools(job.inputs["tasks"], held_out)
    tests: dict[str, Trials] = {}
    tuning: Trials
    if held_out is None:
        for shift, family in families:
            assert isinstance(family, TransportFamily)
            tests[shift] = FamilyTrials(family, source, seed)
            if shift == "none":
                tuning, classify = FamilyTrials(family, source, seed, "tuning"), None
    else:
        tests, tuning, classify = _class_tests(job, held_out, source, seed)
    methods = [
        Method(
            name, on_prompt(model.transport_map(stage).move), True, index, model.quadratic_penalty
        )
        for index, model in enumerate(models)
        for name, stage in (("transformer", "weights"), ("untrained", "start"))
    ]
    scores: list[tuple[str, Score]] = []
    for length in lengths:
        classical = [baseline(name, source, pools, tuning, length) for name in baselines]
        for shift, trials in tests.items():
            log.info("prompts of %d, shift %s", length, shift)
            found = evaluate(
                methods + classical, trials.draw(length, count), length, classify, timing
            )
            scores += [(shift, score) for score in found]
    write_scores(job.out, scores, "l2")

    shown: list[tuple[str, Trial]] = []
    for shift, trials in tests.items():
        if classify or shift == "none":
            drawn = trials.draw(max(lengths), 1 if classify else _DRAWN_TASKS)
            mark = " (held out)" if shift == "held_out" else ""
            shown += [(trial.group + mark, trial) for trial in islice(drawn, _MOST_DRAWN)]
    pictures = _pictures([trial for _, trial in shown], methods[0], models[0])
    write_arrays(job.out, prefixed("example", pictures))
    (job.out / "titles.json").write_text(json.dumps([title for title, _ in shown]))


def _class_tests(
    job: Job, held_out: list[str], source: Source, seed: int
) -> tuple[dict[str, Trials], Trials, Classifier]:
    data = read_data(job.inputs["tasks"])
    train, test = class_pools(data.x_train, data.y_train), class_pools(data.x_test, data.y_test)
    unseen = {index: data.classes[index] for index in class_indices(held_out, data.classes)}
    seen = {index: name for index, name in enumerate(data.classes) if index not in unseen}
    tests: dict[str, Trials] = {
        shift: ClassTrials(classes, train, test, source, seed)
        for shift, classes in (("none", seen), ("held_out", unseen))
        if classes
    }
    stride, names = -(-len(data.x_train) // 10_000), np.array(data.classes)
    judge = neighbour_vote(data.x_train[::stride], data.y_train[::stride])
    tuning = ClassTrials(seen, train, None, source, seed)
    return tests, tuning, lambda points: names[judge(points)]


def _pictures(trials: list[Trial], method: Method, model: TrainedTransporter) -> Arrays:
    generated = np.stack([method.generate(trial) for trial in trials])
    if model.decodes:
        prompted = [model.decode(trial.target[:1]) for trial in trials]
        made = [model.decode(points[:_DECODED]) for points in generated]
        return {"decoded": np.concatenate([prompted, made], axis=1)}
    size = min(len(trial.reference) for trial in trials)
    return {
        "query": np.stack([trial.query[:, :2] for trial in trials]),
        "generated": generated[..., :2],
        "reference": np.stack([trial.reference[:size, :2] for trial in trials]),
    }
