"""The steps of a transport experiment, and its figures."""

from collections.abc import Hashable
from functools import partial
from math import inf
from typing import Any

from iclops.config.experiment import Experiment, Point
from iclops.config.schema import Study
from iclops.core.own_code import is_own
from iclops.core.resources import Resources
from iclops.pipeline.plan.scoring import Tests
from iclops.pipeline.step import Step
from iclops.report.wording import sweep_figure_name
from iclops.transport import data_plan
from iclops.transport.families.dataset import Classes
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.family import Targets, TransportFamily
from iclops.transport.schema import TransportPoint
from iclops.transport.training_tasks import Extent

_step = partial(Step, "transport")


def _dim(tasks: Any) -> int:
    """For the estimates. Where the config does not say, it is a usual one."""
    return tasks.code_size or 32 if isinstance(tasks, Classes) else getattr(tasks, "dim", 0) or 128


def train(study: Study, point: Point, seed: int) -> Step:
    settings: TransportPoint = point.settings
    tasks, model, train = settings.tasks, settings.model, settings.train
    inputs, held = data_plan.data(study, tasks), 1e8
    if not tasks.read_keys:  # drawn validation tasks take nothing away from the training tasks
        tasks = tasks.model_copy(update={"scored_on": "test"})
    extent = Extent(family=tasks, one_source=not model.reads_source)
    if isinstance(tasks, TransportFamily) and extent.one_source:
        extent = extent.model_copy(update={"count": train.tasks, "size": train.pool_size})
        held = 20.0 * train.tasks * train.pool_size * tasks.dim
        # A built-in family is as quick to draw as to read. Of a user's code, that is not known.
        if is_own(tasks.family):
            own_keys = type(tasks).model_fields.keys() - Targets.model_fields.keys()
            targets = extent.model_copy(update={"family": data_plan.only(tasks, *own_keys)})
            inputs["tasks"] = _step(
                "generate", {"tasks": targets, "seed": seed}, {}, Resources(held)
            )
    return _step(
        "train",
        {"tasks": extent, "model": model, "train": train, "seed": seed},
        inputs | data_plan.source_table(tasks, inputs),
        model.resources(_dim(tasks), train).plus(held),
        preflight=partial(data_plan.check_tables, tasks),
        shape=_shape(settings),
    )


def _shape(settings: TransportPoint) -> Hashable:
    """What trainings must share to be a stack. A data set's dimension is not known yet."""
    tasks, model, train = settings.tasks, settings.model, settings.train
    if not isinstance(tasks, TransportFamily) or not model.trains_in_stacks(tasks.dim, train):
        return None
    steps = train.model_dump_json(exclude={"tasks"}), train.step_count(train.tasks)
    return model.model_dump_json(), *steps, tasks.dim


def tests(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Tests:
    test, tasks, model = experiment.test, point.settings.tasks, point.settings.model
    families = {shift: problem.tasks for shift, problem in point.problems.items()}
    if isinstance(tasks, Classes) and tasks.held_out:
        families["held_out"] = tasks
    inputs = {}
    for place, family in enumerate(families.values()):
        if found := data_plan.data(study, family, ("test", "shifts") if place else ("tasks",)):
            inputs[f"tasks {place}"] = found["tasks"]
    settings: dict[str, Any] = {
        "shifts": [(shift, f, test.count(f, model.reads_source)) for shift, f in families.items()],
        "seed": seed,
    }
    longest = max(test.prompt_length)
    width = max(step.settings["model"].hidden_width(_dim(tasks)) for step in trainings)
    has_plans = "entropic" not in test.without or "nearest_neighbour" in test.baselines
    has_plans |= model.reads_source and "nearest_neighbour" not in test.without
    held = trainings[0].resources.mem_mb * 5e5 + 200 * len(trainings) * width**2
    held += 48 * longest * max(longest, 1024) * has_plans
    trials = sum(count for *_, count in settings["shifts"]) * len(test.prompt_length)
    each_trial = len(trainings) * 4e-3 * max(1, width / 64) ** 2 + has_plans * 1e-4 * longest
    seconds = 1 + trials * each_trial if isinstance(tasks, TransportFamily) else inf
    resources = Resources(held, True, width >= 1024, seconds=seconds)
    step = _step("evaluate", {"tests": settings}, inputs, resources)
    # Models with as many training tasks have the same ones, and share what is fitted to them.
    counts = [each.settings["train"].tasks for each in trainings]
    firsts = [trainings[counts.index(count)] for count in counts]
    extents = [(each.settings["tasks"], each.inputs) for each in firsts]
    return Tests(step, extents, {"gap": "train_tasks" in experiment.sweeps})


def figure_names(experiment: Experiment) -> list[str]:
    settings = [point.settings for point in experiment.points]
    has_excess_loss = any(
        each.train.loss == "quadratic"
        and isinstance(each.tasks, TransportFamily)
        and each.tasks.map_is_known
        for each in settings
    )
    shifts = [sweep_figure_name(column) for column in experiment.numeric_shift_sweeps]
    gap = ["gap"] if "train_tasks" in experiment.numeric_sweeps else []
    if has_excess_loss and "train_prompt_length" in experiment.sweeps:
        return ["scaling", *gap, *shifts, "methods", "loss"]
    sweeps = [sweep_figure_name(column) for column in experiment.numeric_sweeps]
    if settings[0].model.reads_source:
        families = [problem.tasks for problem in experiment.points[0].problems.values()]
        published = ["benchmark"] * any(isinstance(each, W2Benchmark) for each in families)
        return ["pairs", *published, *sweeps, *shifts, "methods", "loss"]
    decodes = isinstance(settings[0].tasks, Classes) and settings[0].tasks.code_size is not None
    return ["samples" if decodes else "maps", *gap, *sweeps, *shifts, "methods", "loss"]
