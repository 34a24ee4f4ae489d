"""The steps of an operators experiment, and its figures."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from iclops.config.experiment import Experiment, Point
from iclops.config.kind import kind_named
from iclops.config.resolve import resolve
from iclops.config.schema import Section, Study
from iclops.core.hints import suggestion
from iclops.core.own_code import is_own
from iclops.core.paths import UserPath
from iclops.core.resources import Gpu, Resources, network
from iclops.core.settings import refuse
from iclops.operators.continuing import check_continues, stored_start
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import Operators
from iclops.operators.layout import Layout
from iclops.operators.schema import OperatorsPoint, OperatorsTest, check_testable
from iclops.operators.settings import starting_point
from iclops.operators.test_set import QUERIES
from iclops.pipeline.plan.scoring import Tests, without_unused
from iclops.pipeline.step import Step, numbered
from iclops.report.wording import sweep_figure_name

_step = partial(Step, "operators")


def _values(layout: Layout) -> int:
    """Of one pair."""
    known = len(layout.conditions) + len(layout.box)
    return prod(layout.input_shape) + prod(layout.output_shape) + known * prod(layout.grid)


def _fit_bytes(layout: Layout) -> float:
    """What an equation fit holds."""
    return 3e8 + 1e4 * _values(layout)


def _load(family: Recorded, split: str, count: int, trained: Sequence[Step] = ()) -> Step:
    """Recorded tasks are the same for every seed. They must differ from the `trained` ones."""
    recording = family.recording
    sources = [UserPath(path) for path in recording.sources]
    settings = {"family": family, "count": family._count(split, count), "split": split}
    # A training split is compared with its own recording's test tasks when it is loaded.
    others = [each for each in trained if each.rule == "load" and each.settings["family"] != family]
    settings |= {"sources": sources, "trained": [each.settings["family"] for each in others]}
    size = 8 * recording.length * _values(family.layout)
    held = Resources(16 * recording.values_held + 6 * size)
    return _step("load", settings, numbered("data", others), held)


def _generate(
    family: Operators, split: str, count: int, pairs: int, seed: int, twice: bool = False
) -> Step:
    # Drawn validation tasks take nothing away from the training tasks.
    family = family.model_copy(update={"scored_on": "test"})
    settings = {"family": family, "count": count, "pairs": pairs, "seed": seed, "split": split}
    settings |= {"twice": True} if twice else {}
    held = 8 * _values(family.layout) * count * pairs * (1 + twice)
    return _step("generate", settings, {}, Resources(held))


def training_step(study: Study, point: Point, seed: int) -> Step:
    settings: OperatorsPoint = point.settings
    family, model, train = settings.tasks, settings.model, settings.train
    parts = list(family._parts.values())
    tasks = [
        _load(part, "train", train.tasks)
        if isinstance(part, Recorded)
        else _generate(part, "train", train.tasks, train.pairs, seed)
        for part in parts
    ]
    layout, inputs = model._layout_for([part.layout for part in parts]), numbered("tasks", tasks)
    if isinstance(train.init, UserPath):
        layout = stored_start(train.init)[1]
    elif train.init:
        earlier = _source(study, train.init, model.architecture)
        source = training_step(study, without_unused(kind_named("operators"), earlier), seed)
        inputs["init"] = source
        layout, stored = source.settings["layout"], source.settings["model"].model_dump(mode="json")
        check_continues(f"the experiment {train.init}", stored, layout, model, family)
    # The tasks enter the key as an input, so a family's own settings need not.
    described = {
        "layout": layout,
        "parts": [
            (p.layout, p._symmetries, w) for p, w in zip(parts, family._weights, strict=True)
        ],
        "about": {
            "symmetries": family._symmetries,
            "directions": family._directions,
            "has_y_first": [part._has_y_first for part in parts],
            "known": [part._known if isinstance(part, Recorded) else {} for part in parts],
        },
    }
    trained = {"model": model, "train": train, "seed": seed, "sees_pairs": True}
    return _step("train", described | trained, inputs, _resources(settings, layout))


def inherited(sections: Section, earlier: Study) -> Section:
    """A model that continues another has that one's settings. A user's class must be named."""
    name, model = sections["train"].get("init"), sections["model"]
    architecture = model.get("architecture")
    if not isinstance(name, str) or isinstance(architecture, list):
        return sections
    try:
        source = starting_point(name)
    except ValueError:  # the setting itself will refuse it
        return sections
    if isinstance(source, UserPath):
        stored = stored_start(source, architecture)[0]
        if is_own(stored["architecture"]) and not architecture:
            message = f"{name} would run {stored['architecture']}; if you trust that, name it here"
            refuse((("model", "architecture"), message))
    else:
        stored = _source(earlier, name, architecture).settings.model.model_dump(mode="json")
    is_alike = architecture in (None, stored["architecture"])
    return sections | {"model": stored | model} if is_alike else sections


def _source(study: Study, name: str, architecture: str | None) -> Point:
    """The one point of that experiment, or its one point of this architecture."""
    sections = {str(each["name"]): each for each in study.experiments}
    if name not in sections:
        hint = f"; {suggestion(name, sections)}" if sections else ""
        refuse((("train", "init"), f"'{name}' is no model's file, and no earlier experiment{hint}"))
    other = resolve(sections[name], study)
    alike = [p for p in other.points if architecture in (None, p.settings.model.architecture)]
    is_one = other.outline.kind == "operators" and len(alike) == 1
    if not (is_one and alike[0].settings.model._is_network):
        message = f"the experiment {name} must train just one network of operators"
        refuse((("train", "init"), f"{message} of this architecture"))
    return alike[0]


def _resources(point: OperatorsPoint, layout: Layout) -> Resources:
    model, train = point.model, point.train
    if not model._is_network:
        return Resources(_fit_bytes(layout))
    longest = train.prompt_length.longest
    examples = longest + (1 if model.slides else train.queries)
    if is_own(model.architecture) and not model.slides:  # it reads the prompt again for each query
        examples = train.queries * (longest + 1)
    step_bytes = train.batch * examples * train.rollout * model.example_bytes(layout)
    held = 2e8 + 50 * train.calibration_tasks(layout) * longest * _values(layout)
    for part in point.tasks._parts.values():
        if part.layout.box:  # scattered tasks are held on a grid
            pairs = part.pairs if isinstance(part, Recorded) else train.pairs
            held += 6 * part._count("train", train.tasks) * pairs * _values(layout)
    needs = network(step_bytes / train.processes, train.steps).plus(held)
    return needs._replace(processes=train.processes)


def tests(
    study: Study, experiment: Experiment, point: Point, trainings: list[Step], seed: int
) -> Tests:
    test: OperatorsTest = experiment.test
    each_seen = (list(_seen_tasks(trained)) for trained in trainings)
    seen = max(each_seen, key=lambda steps: sum(step.settings["count"] for step in steps))
    longest, sets, size = max(test.prompt_length), [], 0
    for shift, problem in point.problems.items():
        for part in problem.tasks._parts.values():
            check_testable(part, test, ("test",) if shift == "none" else ("test", "shifts", shift))
            pairs = test.drawn_pairs if part.layout.evolves else longest + QUERIES
            split, size = part.scored_on, max(size, _values(part.layout))
            if isinstance(part, Recorded):
                sets.append(_load(part, split, test.tasks, seen))
            else:
                sets.append(_generate(part, split, test.tasks, pairs, seed, test.start == "new"))
    settings = {
        "shifts": [(shift, problem.tasks) for shift, problem in point.problems.items()],
        "pairs": test.least_pairs,
        **test.model_dump(include={"rollout", "average_views", "start", "offset"}),
    }
    # Kernel ridge is tuned on four tasks or more, in float64, and each network indexes the grid.
    layout, models = trainings[0].settings["layout"], [each.settings["model"] for each in trainings]
    functions = 60 * (longest + (test.rollout or QUERIES)) + 300 * len(trainings)
    if test.offset or test.save_predictions:  # the test tasks are then all in memory
        functions += 8 * max(each.settings["count"] for each in sets) * test.least_pairs
    held = 6e8 + size * functions + longest * point.settings.model.example_bytes(layout)
    if any(model._fits_equations for model in models) or "equation" in test.baselines:
        held += _fit_bytes(layout)
    uses = {each.resources.gpu for each in trainings if not each.settings["model"]._fits_equations}
    gpu: Gpu = "gains" if "gains" in uses else "can" if "can" in uses else "cannot"
    needs = Resources(held, True, gpu=gpu)
    step = _step("evaluate", {"tests": settings}, numbered("tasks", sets), needs)
    fitted_to = [{n: step for n, step in each.inputs.items() if n != "init"} for each in trainings]
    return Tests(step, [(None, f) for f in fitted_to], {"saves_predictions": test.save_predictions})


def _seen_tasks(trained: Step) -> Iterator[Step]:
    """Its own, and those of any training that it continues."""
    for name, step in trained.inputs.items():
        yield from _seen_tasks(step) if name == "init" else [step]


def figure_names(experiment: Experiment) -> list[str]:
    names, layout = ["prediction", "methods"], experiment.points[0].settings.tasks.layout
    if experiment.test.rollout:
        names += ["rollout", "horizon"]
    if layout.evolves and len(layout.gridded().grid) > 1:
        names += ["spectra", *["animation"] * bool(experiment.test.rollout)]
    if any(point.settings.tasks.family == "icon_suite" for point in experiment.points):
        names.append("groups")
    swept = [*experiment.numeric_sweeps, *experiment.numeric_shift_sweeps]
    has_loss = any(point.settings.model._is_network for point in experiment.points)
    return [*names, *map(sweep_figure_name, swept), *["loss"] * has_loss]
