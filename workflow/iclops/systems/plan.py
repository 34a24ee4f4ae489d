"""The steps of a systems experiment, and the files that it publishes."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.own_code import is_own
from iclops.operators.layout import Layout
from iclops.operators.model import OperatorModel
from iclops.operators.resources import example_cost, pair_training_needs
from iclops.pipeline.config.experiment import Experiment, Point
from iclops.pipeline.config.problems import ConfigProblem
from iclops.pipeline.config.schema import Study
from iclops.pipeline.plan.needs import QUICK_CORE_FLOPS, Needs, Workload, needs
from iclops.pipeline.plan.own_networks import own_weights
from iclops.pipeline.plan.step import Step, numbered
from iclops.report.wording import sweep_figure_name
from iclops.systems.covariance import Whitening
from iclops.systems.covariates.smooth import Smooth
from iclops.systems.families._pde import Pde
from iclops.systems.families._spectral import Spectral
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.families.file import File
from iclops.systems.inverses import is_compiled
from iclops.systems.model import SystemModel
from iclops.systems.models.learned_prior import LearnedPrior
from iclops.systems.models.one_layer import PaperLayer
from iclops.systems.schema import SystemsPoint, chosen_lengths
from iclops.training.settings import LAUNCH_SECONDS

_STEPS = "iclops.systems.steps"
_LARGEST_REDRAWN = 64
_GPU_SIZE = 128  # smaller matrices gain nothing from a GPU
_MOST_REFERENCE_NODES = 5000


def _unused(families: list[Any], count: int) -> frozenset[str]:
    """Matrices and sines need no mesh, and few tasks no numba, so those stay out of the keys."""
    bases = {each.space.basis for each in families if isinstance(each, Pde)}
    unused = set() if "eigen" in bases else {"iclops.pde.solvers", "iclops.systems.reduction"}
    if bases <= {"sine"}:
        on_meshes = "domain", "elements", "numbering", "sparse_assembly", "views"
        unused |= {f"iclops.pde.{name}" for name in on_meshes}
    if not is_compiled(count, families[0].size):
        unused.add("iclops.systems.definite_inverse")
    return frozenset(unused)


def _basis(tasks: Any) -> dict[str, Step]:
    """The input that has the eigenfunctions, if these tasks use any."""
    if not isinstance(tasks, Pde) or tasks.space.basis != "eigen":
        return {}
    numbers = len(tasks.elements.free) * (tasks.size + 8)
    cost = _on_mesh(tasks, needs(160 * numbers, 6000 * numbers * (10 + tasks.size // 8)))
    return {"basis": Step("reduce", f"{_STEPS}.reduce", {"tasks": tasks.for_basis()}, needs=cost)}


def _on_mesh(tasks: Any, cost: Needs) -> Needs:
    """Add what it takes to hold a mesh and its eigenfunctions, and to assemble on it."""
    if not isinstance(tasks, Pde) or tasks.space.basis != "eigen":
        return cost
    values = tasks.elements.numbering.element_dofs.size * tasks.space.element_degree**2
    values *= tasks.components
    held = 1000 * values + 50 * len(tasks.elements.free) * tasks.size
    more, nothing = needs(held, values * (1e6 + 200 * tasks.size**2)), needs()
    return replace(
        cost,
        mem_mb=cost.mem_mb + more.mem_mb - nothing.mem_mb,
        runtime=cost.runtime + more.runtime - nothing.runtime,
        seconds=cost.seconds + more.seconds - nothing.seconds,
    )


def _stored_tasks(families: list[Any], count: int, seed: int, test: bool) -> dict[str, Step]:
    """The input that has these tasks. There is none if they are as quick to draw as to read."""
    if all(map(_is_quick, families)):
        return {}
    first, size = families[0], families[0].size
    entries, flops = count * size**2, len(families) * count * size**2 * (1000 + 3 * size)
    if isinstance(first, Pde):
        # With eigenfunctions, every point or pool of points adds to every entry.
        points = min(6 * len(first.elements.free), 2**17) if first.space.basis == "eigen" else 0
        held = 16 * entries + _drawing_bytes(families, count) + 3e8 * bool(points)
        rule, cost = "discretise", needs(held, flops + 6 * points * entries * len(families))
    else:
        held = 40 * entries + (3 * first.stack.nbytes if isinstance(first, File) else 0)
        rule, cost = "generate", needs(held, flops)
    settings = {"families": families, "count": count, "seed": seed, "test": test}
    step, unused = f"{_STEPS}.generate", _unused(families, count)
    return {
        "tasks": Step(rule, step, settings, _basis(first), _on_mesh(first, cost), unused=unused)
    }


def _is_quick(family: Any) -> bool:
    """Whether a task takes some microseconds to draw. Of a user's code, that is not known."""
    in_full = isinstance(family, Elliptic) and family.space.basis != "eigen"
    cheap = (in_full or isinstance(family, Spectral)) and not is_own(family.family)
    return cheap and family.size <= _LARGEST_REDRAWN


def _drawing_bytes(families: list[Any], count: int) -> int:
    """What drawing holds beside the operators: the fields' random numbers, or all the matrices."""
    if not isinstance(families[0], Pde):
        return 8 * count * families[0].size ** 2
    rng, axes = np.random.default_rng(0), families[0].space.axes
    numbers = (sum(f.draw(rng, 1, axes).size for f in each.fields.values()) for each in families)
    return 8 * count * max(numbers)


def train(study: Study, point: Point, seed: int) -> Step:
    settings: SystemsPoint = point.settings
    if not isinstance(settings.tasks, File):
        # Only a file's validation tasks come out of its training tasks.
        same = settings.tasks.model_copy(update={"scored_on": "test"})
        settings = settings.model_copy(update={"tasks": same})
    size, train = settings.tasks.size, settings.train
    entries = train.tasks * size**2
    unused, basis = _unused([settings.tasks], train.tasks), _basis(settings.tasks)
    if isinstance(settings.model, LearnedPrior):
        # A PDE's matrices come a few at a time, and other families' all at once.
        drawn = 0 if isinstance(settings.tasks, Pde) else 16 * entries
        cost = needs(drawn + min(40 * entries, 1.4e9) + 2e8, min(3e12, 4e8 * size**2))
        step, cost = f"{_STEPS}.fit_prior", _on_mesh(settings.tasks, cost)
        return Step("train", step, {**dict(settings), "seed": seed}, basis, cost, unused=unused)
    stored = _stored_tasks([settings.tasks], train.tasks, seed, test=False)
    held = 12 * entries + (0 if stored else _drawing_bytes([settings.tasks], train.tasks))
    if isinstance(settings.model, OperatorModel):
        step, examples = "train_pair_model", train.batch * (train.prompt_length.longest + 8)
        layout, pairs = Layout((), size, size), train.prompt_length.longest
        cost = pair_training_needs(
            settings.model, layout, pairs, examples, train.steps, held + 16 * entries
        )
    elif isinstance(settings.model, SystemModel):
        step = "train_network"
        flops = train.steps * (train.batch * 40 * size**3 + 1e8)
        cost = needs(held + 16 * entries + 200 * train.batch * size**2, flops, torch=True)
        if size >= _GPU_SIZE:
            cost = replace(cost, workload=_workload(settings))
    else:
        step, adam = "fit_layer", train.optimiser == "adam"
        cost = needs(held + 24 * 1024 * size**2, 10 * train.steps * entries, torch=adam)
        if not adam:
            unused |= {"iclops.systems.one_layer.descent"}
    return Step(
        "train",
        f"{_STEPS}.{step}",
        {**dict(settings), "seed": seed},
        stored | basis,
        _on_mesh(settings.tasks, cost),
        unused=unused,
    )


def _workload(settings: SystemsPoint) -> Workload:
    """The prompts are drawn on the CPU either way, and most GPUs are slow in float64."""
    size, train = settings.tasks.size, settings.train
    drawing = 1e-8 * train.batch * size**2
    flops = train.batch * (20 * size**3 + 6 * size * (own_weights(settings.model, size) or 0))
    on_core = drawing + flops / (QUICK_CORE_FLOPS / 2)
    return Workload(train.steps, on_core, drawing + LAUNCH_SECONDS, speedup=10, replayable=False)


def evaluate(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Step:
    test, tasks = experiment.test, point.settings.tasks
    sets = {problem.tasks.model_dump_json(): problem.tasks for problem in point.problems.values()}
    shifts = [
        (name, list(sets).index(problem.tasks.model_dump_json()), problem.covariates)
        for name, problem in point.problems.items()
    ]
    families = list(sets.values())
    inputs = _stored_tasks(families, test.tasks, seed, test=True) | _basis(tasks)
    unused = _unused(families, max(test.tasks, *(s.settings["train"].tasks for s in trainings)))
    if test.reference_refinements:
        _check_reference(point, test.reference_refinements)
    else:
        unused |= {"iclops.systems.reference"}
    models = [step.settings["model"] for step in trainings]
    readers = [model for model in models if isinstance(model, OperatorModel)]
    if not readers:
        unused |= {"iclops.systems.pair_training"}
        if not any(isinstance(model, SystemModel) for model in models):
            unused |= {"iclops.systems.network_training"}
    settings = {
        "families": families,
        "count": test.tasks,
        "shifts": shifts,
        "lengths": test.prompt_length,
        "own_baselines": test.baselines,
        "candidates": test.candidates,
        "chosen_lengths": chosen_lengths(test, tasks.size),
        "excess": "train_tasks" in experiment.sweeps,
        "reference_refinements": test.reference_refinements,
        "seed": seed,
    }
    samples = max(test.prompt_length) * tasks.size if test.baselines else 0
    entries = test.tasks * tasks.size**2 + min(256 * tasks.size**2, 2**25)
    work = entries * (100 * tasks.size + 1000) + 20 * test.tasks * samples * tasks.size
    flops = work * len(shifts) * (len(trainings) + len(test.prompt_length))
    for model, length in product(readers, test.prompt_length):
        each, _ = example_cost(model, Layout((), tasks.size, tasks.size), length)
        flops += 2 * test.tasks * len(shifts) * length * each
    priors = sum(isinstance(model, LearnedPrior) for model in models)
    chosen = max(settings["chosen_lengths"], default=0) * (test.candidates or 0)
    prompts = priors * test.tasks * len(shifts) * (len(test.prompt_length) + chosen)
    flops += prompts * min(3e10, 2e5 * tasks.size**2)
    held = 56 * entries + 48 * samples + priors * min(6e8, 2e4 * tasks.size**2)
    held += _drawing_bytes(families, test.tasks)
    return Step(
        "evaluate",
        f"{_STEPS}.evaluate",
        settings,
        inputs | numbered("model", trainings),
        _on_mesh(tasks, needs(held, flops, torch=True)),
        preflight=partial(_check_covariances, point),
        unused=unused,
    )


def figure_names(experiment: Experiment) -> list[str]:
    models = [point.settings.model for point in experiment.points]
    # The rates and the reference error come from the exact risk, which only one layer has.
    exact = any(isinstance(model, PaperLayer) for model in models)
    has_prior = any(isinstance(model, LearnedPrior) for model in models)
    rates = {"train_prompt_length", "train_tasks"} & set(experiment.sweeps) if exact else set()
    names = ["rates"] if rates else []
    if experiment.test.shifts:
        names.append("shifts")
        if "train_prompt_length" in rates:
            names.append("floors")
    moved = [c for c in experiment.numeric_shift_sweeps if c.startswith("shift_covariates_")]
    if exact and set(moved) - {"shift_covariates_label_noise"}:
        names.append("covariance")
    if exact and experiment.test.reference_refinements and "tasks_space_dim" in experiment.sweeps:
        names.append("reference")
    else:
        drawn = set() if has_prior else rates
        names += [sweep_figure_name(c) for c in experiment.numeric_sweeps if c not in drawn]
    names += [sweep_figure_name(column) for column in experiment.numeric_shift_sweeps]
    size = max(point.settings.tasks.size for point in experiment.points)
    if min(experiment.test.prompt_length) < size and experiment.test.prompt_length[1:]:
        names.append("few-pairs")
    if has_prior:
        noisy = any(point.settings.covariates.label_noise for point in experiment.points)
        names += ["coverage"] * (noisy or min(experiment.test.prompt_length) < size)
    names.append("methods")
    if exact:
        names.append("weights")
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
            try:
                Whitening.of(point.settings.tasks, problem.covariates)
            except IclopsError as error:
                keys = () if name == "none" else ("test", "shifts", name)
                raise ConfigProblem(((*keys, "covariates"), str(error))) from None


def _check_reference(point: Point, refinements: int) -> None:
    tasks, keys = point.settings.tasks, ("test", "reference_refinements")
    p1 = isinstance(tasks, Elliptic) and tasks.space.basis == "p1"
    if not p1 or point.settings.covariates.family not in ("white", "smooth"):
        raise ConfigProblem((keys, "needs P1 elements, and white or smooth covariates"))
    if tasks.boundaries or tasks.materials:
        raise ConfigProblem((keys, "does not go with `boundaries` or `materials`"))
    if tasks.size * 2 ** (refinements * tasks.space.axes) > _MOST_REFERENCE_NODES:
        raise ConfigProblem(
            (keys, f"the reference has over {_MOST_REFERENCE_NODES} nodes, the limit")
        )
