"""Score the models of one task family and seed beside the baselines, and keep samples to draw."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from iclops.core.artefacts import (
    MODEL,
    read_array,
    write_arrays,
    write_scores,
    write_titles,
)
from iclops.core.dataset import class_indices
from iclops.core.job import Job
from iclops.core.own_code import is_own
from iclops.core.scores import Score
from iclops.core.stored import STAGES
from iclops.core.units import Units
from iclops.core.weights import Arrays, prefixed
from iclops.training.settings import training_count
from iclops.transport.data_files import read_data, write_columns
from iclops.transport.evaluation import (
    Method,
    baseline,
    evaluate,
    in_units,
    on_prompt,
    own_baseline,
)
from iclops.transport.family import AnyTargets, TransportFamily
from iclops.transport.gap import generalisation_gap
from iclops.transport.measures import neighbour_vote
from iclops.transport.steps.pool_files import class_pools, training_pools
from iclops.transport.tasks import Drawn, Pools, Source
from iclops.transport.trained.one_source import TrainedTransporter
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
    gap: bool,
    drawn: list[Drawn | None],
    pool_of: list[int],
    seed: int,
) -> None:
    """A synthetic family comes with its shifts in `families`, and a data set with `held_out`.

    Each set of training tasks is `drawn` again here, or else is an input. `pool_of` has the number
    of each model's set.
    """
    models = [TrainedTransporter.open(folder / MODEL) for folder in job.numbered("model")]
    if "source" in job.inputs:
        samples = models[0].source_units.standard(read_array(job.inputs["source"], "samples"))
        models = [model.with_source(samples) for model in models]
    source = models[0].source
    # Tables are scored in the models' standard units, and a synthetic family in its own.
    scored = Units() if held_out is None else models[0].units
    sets = [training_pools(folder, held_out) for folder in job.numbered("tasks")]
    pools = [_in(scored, each) for each in sets or [each.pools(seed) for each in drawn if each]]
    tests: dict[str, Trials] = {}
    tuning: Trials
    if held_out is None:
        for shift, family in families:
            assert isinstance(family, TransportFamily)
            tests[shift] = FamilyTrials(family, source, seed, family.scored_on)
            if shift == "none":
                tuning, classify = FamilyTrials(family, source, seed, "tuning"), None
    else:
        tests, tuning, classify = _class_tests(job, held_out, source, scored, seed)
    methods = []
    for index, model in enumerate(models):
        unscored = model.units if held_out is None else Units()
        by_column = held_out is not None and model.scales_columns
        for name, stage in STAGES.items():
            move = partial(model.transport_map(stage).move, by_column=by_column)
            generate = on_prompt(in_units(move, Units(), unscored))
            methods.append(Method(name, generate, True, index, model.quadratic_penalty))
    users_units = models[0].source_units.inverse, scored.inverse
    own = {name: own_baseline(name, *users_units) for name in filter(is_own, baselines)}
    scores: list[tuple[str, Score]] = []
    for length in lengths:
        classical = []
        for name in baselines:
            if name == "no_prompt" and pools[1:]:
                fitted = [baseline(name, source, each, tuning, length) for each in pools]
                classical += [replace(fitted[at], model=index) for index, at in enumerate(pool_of)]
            else:
                classical.append(own.get(name) or baseline(name, source, pools[0], tuning, length))
        for shift, trials in tests.items():
            log.info("prompts of %d, shift %s", length, shift)
            found = evaluate(
                methods + classical, trials.draw(length, count), length, classify, timing
            )
            scores += [(shift, score) for score in found]
        if gap and isinstance(new := tests["none"], FamilyTrials):
            scores += [("none", score) for score in _gaps(models, methods, new, length, count)]
    write_scores(job.out, scores, "l2")

    shown: list[tuple[str, Trial]] = []
    for shift, trials in tests.items():
        if classify or shift == "none":
            first = trials.draw(max(lengths), 1 if classify else _DRAWN_TASKS)
            mark = " (held out)" if shift == "held_out" else ""
            shown += [(trial.group + mark, trial) for trial in islice(first, _MOST_DRAWN)]
    pictures = _pictures([trial for _, trial in shown], methods[0], models[0], scored)
    write_arrays(job.out, prefixed("example", pictures))
    write_titles(job.out, [title for title, _ in shown])
    write_columns(job.out, models[0].description["columns"])


def _in(scored: Units, pools: Pools) -> Pools:
    """The training tasks, in the units that they are scored in."""
    return Pools(scored.standard(pools.units.restore(pools.samples)), pools.sizes)


def _gaps(
    models: list[TrainedTransporter],
    methods: list[Method],
    trials: FamilyTrials,
    length: int,
    count: int,
) -> Iterator[Score]:
    for method in methods:
        assert method.model is not None
        train = models[method.model].description["train"]
        seen = train["tasks"]
        if train["validation"]:
            seen = training_count(seen, train["validation"])
        gap = generalisation_gap(method.generate, trials, seen, length, count)
        yield Score(method.name, "generalisation_gap", length, gap, model=method.model)


def _class_tests(
    job: Job, held_out: list[str], source: Source, units: Units, seed: int
) -> tuple[dict[str, Trials], Trials, Classifier]:
    data = read_data(job.inputs["tasks 0"])
    x_train, x_test = units.standard(data.x_train), units.standard(data.x_test)
    train, test = class_pools(x_train, data.y_train), class_pools(x_test, data.y_test)
    unseen = {index: data.classes[index] for index in class_indices(held_out, data.classes)}
    seen = {index: name for index, name in enumerate(data.classes) if index not in unseen}
    tests: dict[str, Trials] = {
        shift: ClassTrials(classes, train, test, source, seed)
        for shift, classes in (("none", seen), ("held_out", unseen))
        if classes
    }
    stride, names = -(-len(data.x_train) // 10_000), np.array(data.classes)
    judge = neighbour_vote(x_train[::stride], data.y_train[::stride])
    tuning = ClassTrials(seen, train, None, source, seed)
    return tests, tuning, lambda points: names[judge(points)]


def _pictures(
    trials: list[Trial], method: Method, model: TrainedTransporter, units: Units
) -> Arrays:
    generated = np.stack([method.generate(trial) for trial in trials])
    if model.decodes:
        prompted = [model.decode(trial.target[:1]) for trial in trials]
        made = [model.decode(points[:_DECODED]) for points in generated]
        decoded = np.concatenate([prompted, made], axis=1)
        return {"clouds" if model.cloud_points else "images": decoded}
    size = min(len(trial.reference) for trial in trials)
    points = {
        "query": np.stack([trial.query for trial in trials]),
        "generated": generated,
        "reference": np.stack([trial.reference[:size] for trial in trials]),
    }
    # The queries take the targets' units too, so that each segment shows the cost of its move.
    return {name: units.restore(each)[..., :2] for name, each in points.items()}
