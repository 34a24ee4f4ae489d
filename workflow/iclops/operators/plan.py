"""The steps of an operators experiment, and its figures."""

from dataclasses import replace
from math import prod

from iclops.core.own_code import is_own
from iclops.core.paths import UserPath
from iclops.operators.evaluation import QUERIES
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import Operators
from iclops.operators.layout import Layout
from iclops.operators.resources import example_cost, pair_training_needs
from iclops.operators.schema import OperatorsPoint, check_testable
from iclops.operators.views import MOST_VIEWS
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.schema import Study
from iclops.pipeline.plan.needs import needs
from iclops.pipeline.plan.readings import settled
from iclops.pipeline.plan.step import Step, numbered
from iclops.report.wording import sweep_figure_name

_STEPS = "iclops.operators.steps"
_FLOPS_A_VALUE = {"conservation_law": 3e4, "icon_suite": 1e3}


def _values(layout: Layout) -> int:
    """Of one pair."""
    return prod(layout.input_shape) + prod(layout.output_shape)


def _load(family: Recorded, count: int, split: str, training: Step | None) -> Step:
    count, recording = min(count, len(family.numbers(split))), family.recording
    sources = [UserPath(path) for path in recording.sources]
    settings, inputs = {"family": family, "count": count, "split": split, "sources": sources}, {}
    if training and training.rule == "load" and training.settings["family"] != family:
        settings["trained"], inputs["data"] = training.settings["family"], training
    size = 8 * recording.length * prod(recording.grid) * sum(recording.channels)
    cost = needs(16 * recording.values_held + 6 * size, 80 * count * size)
    return settled(Step("load", f"{_STEPS}.load", settings, inputs, cost))


def _tasks(
    family: Operators, count: int, pairs: int, seed: int, split: str, training: Step | None = None
) -> Step:
    """`split` is `train`, `validation` or `test`. Recorded tasks are the same for every seed.

    `training` is the step of the training tasks, which recorded test tasks must differ from.
    """
    if isinstance(family, Recorded):
        return _load(family, count, split, training)
    # Drawn validation tasks take nothing away from the training tasks.
    family = family.model_copy(update={"scored_on": "test"})
    settings = {"family": family, "count": count, "pairs": pairs, "seed": seed, "split": split}
    values = _values(family.layout) * count * pairs
    cost = needs(8 * values, values * _FLOPS_A_VALUE.get(family.family, 1e4))
    return Step("generate", f"{_STEPS}.generate", settings, needs=cost)


def train(study: Study, point: Point, seed: int) -> Step:
    settings: OperatorsPoint = point.settings
    family, train = settings.tasks, settings.train
    tasks = _tasks(family, train.tasks, train.pairs, seed, "train")
    longest = train.prompt_length.longest
    examples = train.batch * (longest + train.queries)
    if is_own(settings.model.architecture):  # it reads the prompt again for each query
        examples = train.batch * train.queries * (longest + 1)
    calibration = train.calibration_tasks(family.layout) * longest * _values(family.layout)
    held = 2e8 + 50 * calibration
    # The tasks enter the key as an input, so a family's own settings need not.
    described = {
        "layout": family.layout,
        "symmetries": family._symmetries,
        "directions": family._directions,
        "has_y_first": family._has_y_first,
    }
    return Step(
        "train",
        f"{_STEPS}.train",
        {**described, "model": settings.model, "train": train, "seed": seed, "sees_pairs": True},
        {"tasks": tasks},
        pair_training_needs(settings.model, family.layout, longest, examples, train.steps, held),
    )


def evaluate(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Step:
    test, layout = experiment.test, point.settings.tasks.layout
    families = [problem.tasks for problem in point.problems.values()]
    for shift, family in zip(point.problems, families, strict=True):
        check_testable(family, test, ("test",) if shift == "none" else ("test", "shifts", shift))
    longest = max(test.prompt_length)
    pairs = test.least_pairs if layout.evolves else longest + QUERIES
    training = max((each.inputs["tasks"] for each in trainings), key=lambda s: s.settings["count"])
    sets = [_tasks(each, test.tasks, pairs, seed, each.scored_on, training) for each in families]
    blind = [replace(step, settings=step.settings | {"sees_pairs": False}) for step in trainings]
    settings = {
        "shifts": list(zip(point.problems, families, strict=True)),
        "lengths": test.prompt_length,
        "rollout": test.rollout,
        "average_views": test.average_views,
        "own_baselines": test.baselines,
    }
    inputs = numbered("model", trainings) | numbered("no_prompt", blind) | numbered("tasks", sets)
    inputs["tasks for tuning"] = trainings[0].inputs["tasks"]
    flops, size = example_cost(point.settings.model, layout, longest)
    prompts = test.tasks * len(families) * len(test.prompt_length)
    views = MOST_VIEWS if test.average_views and families[0]._symmetries else 1
    passes = 3 * views * len(trainings) * (test.rollout or 1) * (longest + 1)
    # Kernel ridge is tuned on four tasks or more, in float64, and each network indexes the grid.
    held = 6e8 + _values(layout) * (
        60 * (longest + (test.rollout or QUERIES)) + 300 * len(trainings)
    )
    cost = needs(longest * size + held, prompts * (passes * flops + 5e8), torch=True)
    return Step("evaluate", f"{_STEPS}.evaluate", settings, inputs, cost)


def figure_names(experiment: Experiment) -> list[str]:
    names = ["prediction", "methods"]
    if experiment.test.rollout:
        names += ["rollout", "horizon"]
    if any(point.settings.tasks.family == "icon_suite" for point in experiment.points):
        names.append("groups")
    swept = [*experiment.numeric_sweeps, *experiment.numeric_shift_sweeps]
    return [*names, *map(sweep_figure_name, swept), "loss"]
