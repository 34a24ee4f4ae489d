"""The steps of a systems experiment, and the files that it publishes."""

from functools import partial
from math import inf
from typing import Any

import numpy as np

from iclops.config.experiment import Experiment, Point
from iclops.config.problems import refused_at
from iclops.config.schema import Study
from iclops.core.own_code import is_own
from iclops.core.resources import Resources
from iclops.core.settings import refuse
from iclops.pipeline.plan.scoring import Tests
from iclops.pipeline.step import Step
from iclops.report.wording import sweep_figure_name
from iclops.systems.covariance import Whitening
from iclops.systems.covariates.smooth import Smooth
from iclops.systems.families._pde import Pde
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.families.file import File
from iclops.systems.family import Systems
from iclops.systems.models.learned_prior import LearnedPrior
from iclops.systems.models.one_layer import PaperLayer
from iclops.systems.schema import SystemsPoint, sampling_fault

_LARGEST_REDRAWN = 64
_MOST_REFERENCE_NODES = 5000
_OF_COVARIANCE = "rho", "alpha", "beta", "radius", "mean"

_step = partial(Step, "systems")


def train(study: Study, point: Point, seed: int) -> Step:
    settings: SystemsPoint = point.settings
    tasks, model, count = settings.tasks, settings.model, settings.train.tasks
    if not isinstance(tasks, File):  # only a file's validation tasks come out of its training tasks
        tasks = tasks.model_copy(update={"scored_on": "test"})
    stored = _stored_tasks([tasks], "train", count, seed) if model.reads_operators else {}
    held = _mesh_bytes(tasks) + (0 if stored else _drawing_bytes([tasks], count))
    size = max(tasks.size, tasks._output_size)
    resources = model.resources(size, settings.train).plus(held)
    if not settings.covariates._is_gaussian:  # its prompts are drawn pair by pair
        batch = 1 if "batch" in model.refused_keys else settings.train.batch
        samples = 100 * batch * settings.train.prompt_length.longest * size
        resources = resources.plus(3e8 + samples)._replace(seconds=inf)
    arguments = dict(settings) | {"tasks": tasks, "seed": seed}
    return _step("train", arguments, stored | _basis(tasks), resources)


def tests(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Tests:
    test, tasks = experiment.test, point.settings.tasks
    if test.reference_refinements:
        _check_reference(point, test.reference_refinements)
    sets = {problem.tasks.model_dump_json(): problem.tasks for problem in point.problems.values()}
    families = list(sets.values())
    settings = {
        "families": families,
        "shifts": [
            (name, list(sets).index(problem.tasks.model_dump_json()), problem.covariates)
            for name, problem in point.problems.items()
        ],
        "count": test.tasks,
        "seed": seed,
        "candidates": test.candidates,
        "reference_refinements": test.reference_refinements,
        "sensors": test.sensors,
        "noise": test.noise,
        "pool": point.settings.train.tasks if test.pool else 0,
    }
    for problem in point.problems.values():
        if fault := sampling_fault(problem, max(test.prompt_length)):
            refuse((("test", "prompt_length"), fault))
    is_explicit, size = not _is_gaussian(point), max(tasks.size, tasks._output_size)
    samples = max(test.prompt_length) * size if test.baselines or is_explicit else 0
    samples += 2**22 * is_explicit
    entries = (test.tasks + settings["pool"]) * size**2 + min(256 * size**2, 2**25)
    priors = sum(isinstance(step.settings["model"], LearnedPrior) for step in trainings)
    held = 56 * entries + 48 * samples + priors * min(6e8, 2e4 * tasks.size**2)
    held += _drawing_bytes(families, test.tasks) + 2 * _mesh_bytes(tasks) + 3e8
    trials = len(point.problems) * len(test.prompt_length) * test.tasks
    seconds = 0.2 + trials * (2 + len(trainings)) * (1e-5 + 1e-9 * tasks.size**3)
    if priors or test.baselines or is_explicit or test.sensors or _mesh_bytes(tasks):
        seconds = inf
    step = _step(
        "evaluate",
        {"tests": settings},
        _stored_tasks(families, tasks.scored_on, test.tasks, seed) | _basis(tasks),
        Resources(held, any(step.resources.torch for step in trainings), seconds=seconds),
        preflight=partial(_check_covariances, point),
    )
    counts: list[Any] = [(each.settings["train"].tasks, {}) for each in trainings]
    return Tests(step, counts, {"excess": _excess_metrics(experiment)})


def _is_gaussian(point: Point) -> bool:
    return all(problem.covariates._is_gaussian for problem in point.problems.values())


def _excess_metrics(experiment: Experiment) -> list[str]:
    """The shifted error falls with n only while n is below the test length."""
    longest = max(point.settings.train.prompt_length.longest for point in experiment.points)
    wanted = {"excess_mse": "train_tasks"}
    if longest < max(experiment.test.prompt_length):
        wanted["shifted_mse"] = "train_prompt_length"
    return [metric for metric, sweep in wanted.items() if sweep in experiment.sweeps]


def _basis(tasks: Systems) -> dict[str, Step]:
    """The input that has the eigenfunctions, if these tasks use any."""
    if not isinstance(tasks, Pde) or tasks.space.basis != "eigen":
        return {}
    held = 160 * len(tasks.elements.free) * (tasks.size + 8) + _mesh_bytes(tasks)
    return {"basis": _step("reduce", {"tasks": tasks.for_basis()}, {}, Resources(held))}


def _stored_tasks(families: list[Any], split: str, count: int, seed: int) -> dict[str, Step]:
    """The input that has these tasks. There is none if they are as quick to draw as to read."""
    first, entries = families[0], count * families[0].size * families[0]._output_size
    # Of a user's code, the speed is not known.
    if first.size <= _LARGEST_REDRAWN and all(
        f._is_quick and not is_own(f.family) for f in families
    ):
        return {}
    if isinstance(first, Pde):
        on_modes = _mesh_bytes(first) + 3e8 * (first.space.basis == "eigen")
        rule, held = "discretise", 16 * entries + _drawing_bytes(families, count) + on_modes
    else:
        read = 3 * first.stack.nbytes if isinstance(first, File) else 0
        rule, held = "generate", 40 * entries + read
    settings = {"families": families, "split": split, "count": count, "seed": seed}
    seconds = inf if _mesh_bytes(first) else 0.1 + 1e-9 * len(families) * entries * first.size
    return {"tasks": _step(rule, settings, _basis(first), Resources(held, seconds=seconds))}


def _mesh_bytes(tasks: Systems) -> int:
    """What it takes to hold a mesh and its eigenfunctions, and to assemble on it."""
    if not isinstance(tasks, Pde) or tasks.space.basis != "eigen":
        return 0
    values = tasks.elements.numbering.element_dofs.size * tasks.space.element_degree**2
    return 1000 * values * tasks.components + 50 * len(tasks.elements.free) * tasks.size


def _drawing_bytes(families: list[Any], count: int) -> int:
    """What drawing holds beside the operators: the fields' random numbers, or all the matrices."""
    if not isinstance(families[0], Pde):
        return 16 * count * families[0].size * families[0]._output_size
    rng, axes = np.random.default_rng(0), families[0].space.axes
    numbers = (sum(f.draw(rng, 1, axes).size for f in each.fields.values()) for each in families)
    return 8 * count * max(numbers)


def figure_names(experiment: Experiment) -> list[str]:
    models = [point.settings.model for point in experiment.points]
    # The rates and the reference error come from the exact risk, which only one layer has.
    has_layer = any(isinstance(model, PaperLayer) for model in models)
    exact = has_layer and all(p.settings.covariates._is_gaussian for p in experiment.points)
    has_prior = any(isinstance(model, LearnedPrior) for model in models)
    rates = {"train_prompt_length", "train_tasks"} & set(experiment.sweeps) if exact else set()
    names = ["rates"] if rates else []
    if experiment.test.shifts:
        names.append("shifts")
        if "train_prompt_length" in rates:
            names.append("floors")
    moved = [c for c in experiment.numeric_shift_sweeps if c.startswith("shift_covariates_")]
    if exact and set(moved) & {f"shift_covariates_{key}" for key in _OF_COVARIANCE}:
        names.append("covariance")
    if exact and experiment.test.reference_refinements and "tasks_space_dim" in experiment.sweeps:
        names.append("reference")
    else:
        drawn = set() if has_prior or experiment.test.pool else rates
        names += [sweep_figure_name(c) for c in experiment.numeric_sweeps if c not in drawn]
    names += [sweep_figure_name(column) for column in experiment.numeric_shift_sweeps]
    size = max(point.settings.tasks.size for point in experiment.points)
    lengths = experiment.at(experiment.points[0]).test.prompt_length
    if min(lengths) < size and lengths[1:]:
        names.append("few-pairs")
    if has_prior:
        noisy = any(point.settings.covariates.label_noise for point in experiment.points)
        noisy |= any(point.settings.is_calibrating for point in experiment.points)
        names += ["coverage"] * (noisy or min(experiment.test.prompt_length) < size)
    names.append("methods")
    if has_layer:
        names.append("weights")
    if any(model._has_attention for model in models):
        names.append("attention")
    if isinstance(experiment.points[0].settings.tasks, Pde):
        names.append("solution")
    if not all(isinstance(model, LearnedPrior) for model in models):  # which takes no steps
        names.append("loss")
    return names


def extra_files(experiment: Experiment) -> list[str]:
    tasks = experiment.points[0].settings.tasks
    return (
        ["nodes.csv", "mesh.vtu"] if isinstance(tasks, Pde) and tasks.space.basis != "sine" else []
    )


def _check_covariances(point: Point) -> None:
    """Only a smooth source's can be singular without that showing in its settings."""
    for name, problem in point.problems.items():
        if isinstance(problem.covariates, Smooth) and problem.covariates.beta > 4:
            keys = () if name == "none" else ("test", "shifts", name)
            with refused_at(*keys, "covariates"):
                Whitening.of(point.settings.tasks, problem.covariates)


def _check_reference(point: Point, refinements: int) -> None:
    tasks, keys = point.settings.tasks, ("test", "reference_refinements")
    p1 = isinstance(tasks, Elliptic) and tasks.space.basis == "p1"
    if not p1 or point.settings.covariates.family not in ("white", "smooth"):
        refuse((keys, "needs P1 elements, and white or smooth covariates"))
    if tasks.boundaries or tasks.materials:
        refuse((keys, "does not go with `boundaries` or `materials`"))
    if tasks.size * 2 ** (refinements * tasks.space.axes) > _MOST_REFERENCE_NODES:
        refuse((keys, f"the reference has over {_MOST_REFERENCE_NODES} nodes, the limit"))
