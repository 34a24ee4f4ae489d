"""The steps of an operators experiment, and its figures."""

from functools import partial
from math import prod

from iclops.config.experiment import Experiment, Point
from iclops.config.schema import Study
from iclops.core.own_code import is_own
from iclops.core.paths import UserPath
from iclops.core.resources import Resources, network
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import Operators
from iclops.operators.layout import Layout
from iclops.operators.schema import OperatorsPoint, check_testable
from iclops.operators.test_set import QUERIES
from iclops.pipeline.plan.scoring import Tests
from iclops.pipeline.step import Step, numbered
from iclops.report.wording import sweep_figure_name

_step = partial(Step, "operators")


def _values(layout: Layout) -> int:
    """Of one pair."""
    return prod(layout.input_shape) + prod(layout.output_shape)


def _fit_bytes(layout: Layout) -> float:
    """What an equation fit holds."""
    return 3e8 + 1e4 * _values(layout)


def _load(family: Recorded, count: int, split: str, training: Step | None) -> Step:
    count, recording = min(count, len(family.numbers(split))), family.recording
    sources = [UserPath(path) for path in recording.sources]
    settings, inputs = {"family": family, "count": count, "split": split, "sources": sources}, {}
    if training and training.rule == "load" and training.settings["family"] != family:
        settings["trained"], inputs["data"] = training.settings["family"], training
    size = 8 * recording.length * prod(recording.grid) * sum(recording.channels)
    return _step("load", settings, inputs, Resources(16 * recording.values_held + 6 * size))


def _tasks(
    family: Operators,
    count: int,
    pairs: int,
    seed: int,
    split: str,
    training: Step | None = None,
    twice: bool = False,
) -> Step:
    """`split` is `train`, `validation` or `test`. Recorded tasks are the same for every seed.

    `training` is the step of the training tasks, which recorded test tasks must differ from.
    """
    if isinstance(family, Recorded):
        return _load(family, count, split, training)
    # Drawn validation tasks take nothing away from the training tasks.
    family = family.model_copy(update={"scored_on": "test"})
    settings = {"family": family, "count": count, "pairs": pairs, "seed": seed, "split": split}
    settings |= {"twice": True} if twice else {}
    held = 8 * _values(family.layout) * count * pairs * (1 + twice)
    return _step("generate", settings, {}, Resources(held))


def train(study: Study, point: Point, seed: int) -> Step:
    settings: OperatorsPoint = point.settings
    family, train = settings.tasks, settings.train
    tasks = _tasks(family, train.tasks, train.pairs, seed, "train")
    longest = train.prompt_length.longest
    examples = train.batch * (longest + train.queries)
    if is_own(settings.model.architecture):  # it reads the prompt again for each query
        examples = train.batch * train.queries * (longest + 1)
    calibration = train.calibration_tasks(family.layout) * longest * _values(family.layout)
    step_bytes = examples * settings.model.example_bytes(family.layout)
    # The tasks enter the key as an input, so a family's own settings need not.
    described = {
        "layout": family.layout,
        "symmetries": family._symmetries,
        "directions": family._directions,
        "has_y_first": family._has_y_first,
    }
    return _step(
        "train",
        {**described, "model": settings.model, "train": train, "seed": seed, "sees_pairs": True},
        {"tasks": tasks},
        network(step_bytes, train.steps).plus(2e8 + 50 * calibration)
        if settings.model._is_network
        else Resources(_fit_bytes(family.layout)),
    )


def tests(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Tests:
    test, layout = experiment.test, point.settings.tasks.layout
    families = [problem.tasks for problem in point.problems.values()]
    for shift, family in zip(point.problems, families, strict=True):
        check_testable(family, test, ("test",) if shift == "none" else ("test", "shifts", shift))
    longest = max(test.prompt_length)
    pairs = test.least_pairs if layout.evolves else longest + QUERIES
    training = max((each.inputs["tasks"] for each in trainings), key=lambda s: s.settings["count"])
    sets = [
        _tasks(each, test.tasks, pairs, seed, each.scored_on, training, test.start == "new")
        for each in families
    ]
    settings = {
        "shifts": list(zip(point.problems, families, strict=True)),
        "rollout": test.rollout,
        "average_views": test.average_views,
        "start": test.start,
    }
    # Kernel ridge is tuned on four tasks or more, in float64, and each network indexes the grid.
    functions = 60 * (longest + (test.rollout or QUERIES)) + 300 * len(trainings)
    held = 6e8 + _values(layout) * functions + longest * point.settings.model.example_bytes(layout)
    if any(each.settings["model"]._fits_equations for each in trainings):
        held += _fit_bytes(layout)
    step = _step("evaluate", {"tests": settings}, numbered("tasks", sets), Resources(held, True))
    return Tests(step, [(None, each.inputs) for each in trainings])


def figure_names(experiment: Experiment) -> list[str]:
    names = ["prediction", "methods"]
    if experiment.test.rollout:
        names += ["rollout", "horizon"]
    if any(point.settings.tasks.family == "icon_suite" for point in experiment.points):
        names.append("groups")
    swept = [*experiment.numeric_sweeps, *experiment.numeric_shift_sweeps]
    has_loss = any(point.settings.model._is_network for point in experiment.points)
    return [*names, *map(sweep_figure_name, swept), *["loss"] * has_loss]
