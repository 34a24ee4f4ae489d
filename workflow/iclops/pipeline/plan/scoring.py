"""The models of an experiment, and the evaluations that they share."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from iclops.config.experiment import Experiment, Point
from iclops.config.kind import Kind
from iclops.config.schema import Study
from iclops.core import catalogue
from iclops.core.baseline import STAGES, Baseline
from iclops.core.fingerprint import digest
from iclops.core.own_code import is_own
from iclops.pipeline.step import Step


class Tests(NamedTuple):
    """What one seed's models of one problem are scored on."""

    step: Step
    """The evaluation without any method: the settings `tests`, and the inputs that those read."""
    training: list[tuple[Any, dict[str, Step]]]
    """For each model, the settings and inputs that give its training tasks to a baseline."""
    of_models: Mapping[str, Any] = {}
    """Further arguments of the evaluation, which matter only to methods that read a model."""


@dataclass(frozen=True)
class Fitted:
    point: Point
    seed: int
    training: Step
    evaluation: Step
    place: int
    """This model's number among those that its evaluation scores."""


def fit_all(study: Study, experiment: Experiment, kind: Kind) -> list[Fitted]:
    """Plan a job for each model, and one evaluation for each seed's models of the same problem."""
    fitted = []
    for seed, chosen in experiment.points_by_seed.items():
        problems: dict[Hashable, list[Point]] = {}
        for point in chosen:
            apart = point.lengths, kind.tested_apart(experiment.test, point.settings)
            key = point.problems["none"].model_dump_json(), *apart
            problems.setdefault(key, []).append(point)
        for points in problems.values():
            trainings = [kind.train(study, without_unused(kind, point), seed) for point in points]
            tests = kind.tests(study, own := experiment.at(points[0]), points[0], trainings, seed)
            evaluation = _evaluation(own, kind, points, trainings, tests)
            for place, (point, training) in enumerate(zip(points, trainings, strict=True)):
                fitted.append(Fitted(point, seed, training, evaluation, place))
    return fitted


def _baselines_at(experiment: Experiment, point: Point) -> list[Baseline]:
    """The built-in ones that are scored."""
    test, known = experiment.test, catalogue.baselines(experiment.outline.kind)
    left = [each() for name, each in known.items() if name not in test.without]
    wanted = [b for b in left if b.name in test.baselines or b.is_default(point.settings)]
    return [each for each in wanted if each.suits(point.settings, test)]


def _metrics_of(experiment: Experiment) -> dict[str, str]:
    """The code of each metric that is measured on the trials, by its name in configs."""
    asked, known = experiment.test.asked_metrics, catalogue.metrics(experiment.outline.kind)
    found = {name: code for name, (each, code) in known.items() if each.default or name in asked}
    found = {name: code for name, code in found.items() if name not in experiment.test.without}
    return found | {name: name for name in asked if is_own(name)}


def without_unused(kind: Kind, point: Point) -> Point:
    """A setting that matters only elsewhere in the sweep must not retrain this model."""
    train = point.settings.train
    keys = [key for section, key in kind.unused(point.settings) if section == "train"]
    train = train.model_copy(update={key: type(train).model_fields[key].default for key in keys})
    return replace(point, settings=point.settings.model_copy(update={"train": train}))


def _evaluation(
    experiment: Experiment, kind: Kind, points: list[Point], trainings: list[Step], tests: Tests
) -> Step:
    """One job draws the prompts for all methods, and each method's scores have their own key."""
    package, metrics = tests.step.package, _metrics_of(experiment)
    scoring = {"kind": package, "metrics": list(metrics), "lengths": experiment.test.prompt_length}
    shared = replace(tests.step, settings=tests.step.settings | scoring, also=(*metrics.values(),))
    inputs, parts, code = dict(shared.inputs), dict[str, list[Any]](), list(shared.also)

    def add(
        method: str, model: int, source: int, more: dict[str, Step], *also: str, step: int = 0
    ) -> None:
        """Score the method beside a model, fitted to the training tasks of the model `source`."""
        settings, own = tests.training[source][0], tests.training[source][1] | more
        asked = tests.of_models if more else {}
        alone = Step(package, "evaluate", {method: settings, **asked}, own, also=also)
        named = {f"{role} of {source}": each for role, each in own.items()}
        key, read = digest(f"{shared.key}{alone.key}{step}"), [*shared.inputs, *named]
        parts.setdefault(key, [method, [], key, read, source, step])[1].append(model)
        inputs.update(named)
        code.extend(alone.also)

    for model, (point, training) in enumerate(zip(points, trainings, strict=True)):
        train, trained = point.settings.train, {"model": training}
        for method in STAGES if kind.scores_untrained(point.settings) else ["transformer"]:
            add(method, model, model, trained)
        for step in getattr(training.settings["train"], "snapshots", ()):
            if step < train.steps:
                add("transformer", model, model, trained, step=step)
    for model, (point, training) in enumerate(zip(points, trainings, strict=True)):
        for each in _baselines_at(experiment, point):
            more = {"model": training} if each.reads_model else {}
            if each.retrains:
                more[each.name] = replace(training, settings=training.settings | each.retrains)
            source = model if each.follows_training or more else 0
            add(each.name, model, source, more, type(each).__module__)
        for name in filter(is_own, experiment.test.baselines):
            add(name, model, 0, {}, name)
    arguments = {
        "scoring": scoring | {"parts": list(parts.values())},
        "training": [settings for settings, _ in tests.training],
        **tests.of_models,
    }
    also = tuple(dict.fromkeys(code))
    return replace(shared, settings=tests.step.settings | arguments, inputs=inputs, also=also)
