"""The steps of a transport experiment whose model is two-sided."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.io import w2_benchmark
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.problems import ConfigProblem
from iclops.pipeline.config.schema import Study
from iclops.pipeline.plan.needs import QUICK_CORE_FLOPS, Workload, needs
from iclops.pipeline.plan.readings import settled
from iclops.pipeline.plan.step import Step, numbered
from iclops.report.wording import sweep_figure_name
from iclops.transport.families.groups import Groups
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.fetching import READ_AHEAD, STEPS, local_or_download
from iclops.transport.schema import TWO_SIDED_BASELINES

_USUAL_DIM = 128  # for the estimates, where the config does not say


def train(study: Study, point: Point, seed: int) -> Step:
    tasks, model, train = point.settings.tasks, point.settings.model, point.settings.train
    lengths, dim = train.prompt_length.mix, getattr(tasks, "dim", None) or _USUAL_DIM
    # Measured at the default settings: the vectors of each point, and the pairs of points.
    sizes = [3000 * train.batch * 64 * dim + 40 * n**2 + 400 * n * dim for n in lengths]
    step_flops = model.layers * sum(3e9 + 4000 * n**2 for n in lengths) / len(lengths)
    steps = train.step_count(train.tasks)
    cost = needs(model.layers * max(sizes) / 2, steps * step_flops / 2, torch=True)
    workload = Workload(
        steps, step_flops / QUICK_CORE_FLOPS, model.launch_seconds, replayable=False
    )
    usual = {"scored_on": "test", "scale_columns": True}  # these matter for a table only
    family = tasks if isinstance(tasks, Groups) else tasks.model_copy(update=usual)
    load = _load(study, tasks, ("tasks",))
    return Step(
        "train",
        f"{STEPS}.train_two_sided",
        {"family": family, "model": model, "train": train, "seed": seed},
        {"tasks": load} if load else {},
        replace(cost, workload=workload),
        preflight=partial(_check_files, tasks, ("tasks",)),
        unused=frozenset({"ot"}),
    )


def evaluate(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Step:
    test = experiment.test
    families = [(shift, problem.tasks) for shift, problem in point.problems.items()]
    baselines = [name for name in TWO_SIDED_BASELINES if name not in test.without]
    counts = [test.count(family, two_sided=True) for _, family in families]
    settings = {
        "families": families,
        "lengths": test.prompt_length,
        "counts": counts,
        "baselines": list(dict.fromkeys([*baselines, *test.baselines])),
        "timing": test.timing,
        "seed": seed,
    }
    inputs = numbered("model", trainings)
    for place, (_, family) in enumerate(families):
        if load := _load(study, family, ("test", "shifts") if place else ("tasks",)):
            inputs[f"tasks {place}"] = load
    uses_plans = bool({"entropic", "nearest_neighbour"} & set(baselines))
    plans = [length**2 if uses_plans else 0 for length in test.prompt_length]
    flops = (sum(counts) + 200) * sum(2e9 * len(trainings) + 3e4 * plan for plan in plans)
    return Step(
        "evaluate",
        f"{STEPS}.evaluate_two_sided",
        settings,
        inputs,
        needs(5e8 + 48 * max(plans), flops, torch=True),
    )


def figure_names(experiment: Experiment) -> list[str]:
    families = [problem.tasks for problem in experiment.points[0].problems.values()]
    dimensions = {family.dim for family in families if isinstance(family, W2Benchmark)}
    swept = [*experiment.numeric_sweeps, *experiment.numeric_shift_sweeps]
    names = ["pairs", *(["benchmark"] if dimensions else []), *map(sweep_figure_name, swept)]
    return [*names, "methods", "loss"]


def _load(study: Study, tasks: Any, keys: tuple[str, ...]) -> Step | None:
    """The step that reads the family's files, if it has any. `keys` say where the config has it."""
    check = partial(_check_files, tasks, keys)
    if isinstance(tasks, W2Benchmark):
        checksums = w2_benchmark.checksums(tasks.dim)
        path, inputs = local_or_download(
            study, tasks.path, w2_benchmark.NAME, checksums, w2_benchmark.MIRRORS
        )
        check = partial(_check_files, tasks.model_copy(update={"path": path}), keys)
        settings = {"path": path, "dim": tasks.dim}
        return settled(
            Step("load", f"{STEPS}.load_benchmark", settings, inputs, needs(torch=True), {}, check)
        )
    if isinstance(tasks, Groups):
        read = ("path", "group_column", "label_column", "feature_columns")
        settings = {key: getattr(tasks, key) for key in read}
        cost = needs(20 * Path(tasks.path).stat().st_size)
        return settled(Step("load", f"{STEPS}.load_groups", settings, {}, cost, preflight=check))
    return None


def _check_files(tasks: Any, keys: tuple[str, ...]) -> None:
    """Read the files now, so that a fault in them stops the run before its long training."""
    try:
        if isinstance(tasks, W2Benchmark) and tasks.path:
            w2_benchmark.verified(Path(tasks.path), tasks.dim)
        if isinstance(tasks, Groups) and Path(tasks.path).stat().st_size < READ_AHEAD:
            from iclops.io.groups import read_groups

            columns = tasks.group_column, tasks.label_column, tasks.feature_columns
            read_groups(Path(tasks.path), *columns).pairs(tasks.sources, tasks.targets)
    except IclopsError as error:
        raise ConfigProblem((keys, str(error))) from None
