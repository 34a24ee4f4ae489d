"""The config keys of an operators experiment, and the shifts that it allows."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from iclops.config.problems import refused_at
from iclops.config.schema import Lengths, Section, Shift, TestSection
from iclops.config.sweeps import shifted
from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.metric import check_own_metric
from iclops.core.own_code import failure_of, is_own
from iclops.core.paths import UserPath
from iclops.core.settings import Settings, TaskCount, refuse
from iclops.operators.continuing import check_continues, stored_start
from iclops.operators.families.icon_suite import IconSuite
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import AnyOperators, DescribedOperators, Operators, SolvedEquations
from iclops.operators.layout import Symmetry, unmixable
from iclops.operators.metrics.fields import BANDS
from iclops.operators.model import AnyOperatorModel, OperatorModel
from iclops.operators.models.transformer import Transformer
from iclops.operators.settings import MOST_PAIRS, OperatorTraining

_ICON_PATCH = 10
_COMPANIONS = {
    "spectrum": [f"spectrum_{band}" for band in BANDS],
    "correlation_time": ["correlation"],
}


class OperatorsTest(TestSection):
    """The `test` of an operators experiment."""

    kind = "operators"

    tasks: TaskCount = 500
    """The number of test tasks, of each part of a mix. For `icon_suite` the default is 100 of each
    type."""
    prompt_length: Lengths = (1, 3, 5)
    """The numbers m of pairs in a test prompt. Each is scored."""
    rollout: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For trajectories: the number of steps to forecast, with each prediction as the next input.
    Every step is scored."""
    start: Literal["last", "new", "next"] = "last"
    """For trajectories: what is forecast. `last` continues the prompt. `new` starts from a new
    state under the prompt's equation, for `evolution` and `conservation_law`. `next` starts from
    the first frame of the next test task, for data whose trajectories follow one equation."""
    offset: Annotated[int, Field(ge=0, le=10**6)] | Literal["random"] = 0
    """For trajectories: the number of frames before a test prompt's first, or `random` for any
    that leaves room, drawn for each task."""
    save_predictions: bool = False
    """Whether the trained models' answers from the longest prompts are
    [published](operators.md#in-a-notebook), beside the truth."""
    average_views: bool = True
    """Whether the model's test answers are [averaged over the family's
    symmetries](operators.md#models). The commands `solve` and `rollout` always average them."""

    @model_validator(mode="after")
    def _allowed(self) -> Self:
        if max(self.prompt_length) > MOST_PAIRS:
            refuse(("prompt_length", f"the limit is {MOST_PAIRS} pairs"))
        return self

    @property
    def least_pairs(self) -> int:
        """The pairs that a task needs, for the longest prompt and for what is asked of it."""
        needs = max(self.prompt_length), self.rollout or 1
        return sum(needs) if self.start == "last" else max(needs)

    @property
    def drawn_pairs(self) -> int:
        """Those of a trajectory that is made for this test. A random offset needs some to spare."""
        return self.least_pairs + (self.least_pairs if self.offset == "random" else self.offset)

    @property
    def asked_metrics(self) -> tuple[str, ...]:
        along = (each for name in self.metrics for each in _COMPANIONS.get(name, ()))
        return (*self.metrics, *along)

    @property
    def extra_columns(self) -> tuple[str, ...]:
        return ("horizon",) if self.rollout else ()


class OperatorsProblem(Settings):
    tasks: AnyOperators

    @field_validator("tasks")
    @classmethod
    def _has_layout(cls, tasks: Operators) -> Operators:
        parts = list(tasks._parts.values())
        for place, part in enumerate(parts):
            if fault := _family_fault(part):
                key, message = fault
                refuse((key if part is tasks else ("parts", str(place), key), message))
            if fault_of_mix := unmixable(parts[0].layout, part.layout):
                refuse(("parts", fault_of_mix))
        return tasks


def _family_fault(tasks: Operators) -> tuple[str, str] | None:
    """The key, and what is wrong with it."""
    try:
        layout, symmetries = tasks.layout, set(tasks._symmetries)
    except IclopsError as error:
        return "family", str(error)
    except Exception as error:  # a user's family draws a trial task, and may raise anything
        return "family", failure_of(error, tasks.family)
    # A user's class may declare the key anew, with a type that checks nothing.
    if unknown := sorted(symmetries - set(known := get_args(Symmetry))):
        return "family", f"unknown symmetry '{unknown[0]}'; {suggestion(unknown[0], known)}"
    if layout.box and (layout.periodic or symmetries - {"negate"}):
        return "periodic", "scattered points are not periodic, and cannot be shifted or reflected"
    if "shift" in symmetries and not layout.periodic:
        return "periodic", "the symmetry shift needs periodic: true"
    if layout.conditions and symmetries - {"shift"} and isinstance(tasks, DescribedOperators):
        return "symmetries", "reflect or negate might change a condition's sign; leave them out"
    if len(layout.names) not in (0, layout.output_channels):
        return "channel_names", f"expected one for each of the {layout.output_channels} channels"
    return None


class OperatorsPoint(OperatorsProblem):
    """One point of a sweep."""

    model: AnyOperatorModel
    train: OperatorTraining

    @field_validator("train", mode="before")
    @classmethod
    def _suit_tasks(cls, given: Section, info: ValidationInfo) -> Section:
        tasks, defaults = info.data.get("tasks"), dict[str, Any]()
        for each in (*(tasks._parts.values() if tasks else ()), info.data.get("model")):
            defaults |= each._training_defaults if each else {}
        return defaults | given

    @field_validator("model")
    @classmethod
    def _suit_grid(cls, model: OperatorModel, info: ValidationInfo) -> OperatorModel:
        suited: dict[str, Any] = {"slides": bool(model.slides)}
        if isinstance(model, Transformer) and (tasks := info.data.get("tasks")):
            layout = model._layout_for([part.layout for part in tasks._parts.values()])
            usual = _ICON_PATCH if isinstance(tasks, IconSuite) else model.patch_on(layout.grid)
            suited["patch"] = model.patch or usual
            suited["affine_guess"] = model.affine_guess or model.guesses_on(layout)
            if model.slides is None:
                suited["slides"] = layout.evolves and max(len(layout.grid), len(tasks._parts)) > 1
        return model.model_copy(update=suited)

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        train, parts = self.train, list(self.tasks._parts.values())
        if fault := self.model._fault(self.tasks.layout):
            refuse(("model", fault))
        if self.model._fits_equations and parts[1:]:
            refuse(("model", "it takes one family; on a mix, add equation to test.baselines"))
        if (longest := train.prompt_length.longest) > MOST_PAIRS:
            refuse(("train", f"the limit of prompt_length is {MOST_PAIRS} pairs"))
        if train.rollout > 1 and not self.tasks.layout.evolves:
            refuse((("train", "rollout"), "the tasks are no trajectories"))
        for tasks in parts:
            if isinstance(tasks, Recorded) and not len(tasks.numbers("train")):
                message = (
                    f"{tasks.path} holds too few tasks ({tasks.recording.tasks}) to train on some "
                    f"and keep a share of {tasks.test_share:g}. A task is one whole trajectory, or "
                    "all of one operator's pairs"
                )
                refuse(("tasks", message))
            rollout = train.rollout if train.rollout > 1 else None
            if shortage := _shortage(tasks, longest + train.rollout, longest, rollout):
                refuse(("train", shortage))
            if isinstance(tasks, IconSuite) and train.tasks < len(tasks.types):
                refuse(("train", "there are fewer tasks than types"))
        if isinstance(train.init, UserPath):
            stored = stored_start(train.init, self.model.architecture)
            check_continues(train.init, *stored, self.model, self.tasks)
        return self


def unused(point: OperatorsPoint) -> dict[tuple[str, str], str]:
    if point.model._is_network:
        return {}
    keys = OperatorTraining.model_fields.keys() - {"tasks", "prompt_length", "queries"}
    return {("train", key): "on an equation fit, which has no network" for key in keys}


def labels(points: list[OperatorsPoint]) -> dict[str, str]:
    return {"untrained": "Before this training"} if any(p.train.init for p in points) else {}


def scores_untrained(point: OperatorsPoint) -> bool:
    """On trajectories, a built-in network starts out as the baseline `last_frame`."""
    is_built_in = point.model.architecture in ("transformer", "fno")
    return bool(point.train.init) or not (is_built_in and point.tasks.layout.evolves)


def suited_test(test: OperatorsTest, points: list[OperatorsPoint]) -> OperatorsTest:
    asked = {"rollout": test.rollout, "start": test.start != "last", "offset": test.offset}
    for point in points:
        for key in filter(asked.get, asked) if not point.tasks.layout.evolves else ():
            refuse((key, f"the tasks of {point.tasks.family} are no trajectories"))
    if "correlation_time" in test.metrics and not test.rollout:
        refuse(("metrics", "correlation_time needs a rollout"))
    for name in filter(is_own, test.metrics):
        layout = next(iter(points[0].tasks._parts.values())).layout
        with refused_at("metrics"):
            check_own_metric(name, (1, *layout.output_shape))
    types = max(_types(point.tasks) for point in points)
    if types and "tasks" not in test.model_fields_set:
        return test.model_copy(update={"tasks": 100 * types})
    return test


def check_testable(tasks: Operators, test: OperatorsTest, keys: tuple[str, ...]) -> None:
    offset = 0 if test.offset == "random" else test.offset
    if short := _shortage(tasks, test.least_pairs + offset, max(test.prompt_length), test.rollout):
        refuse((keys, f"{short}, after an offset of {offset}" if offset else short))
    if test.start == "new" and not isinstance(tasks, SolvedEquations):
        message = "has one trajectory of each task, so start cannot be new; try next"
        refuse((keys, f"{tasks.family} {message}"))
    if test.tasks < _types(tasks):
        refuse((keys, f"{test.tasks} tasks are too few for {_types(tasks)} types"))


def _types(tasks: Operators) -> int:
    return len({*tasks.types, *tasks.held_out}) if isinstance(tasks, IconSuite) else 0


def _shortage(tasks: Operators, needed: int, longest: int, rollout: int | None) -> str | None:
    if not isinstance(tasks, Recorded) or tasks.pairs >= needed:
        return None
    evolves = tasks.layout.evolves
    found = f"{tasks.recording.length} {'frames' if evolves else 'pairs'}"
    asked = f"a prompt_length of {longest} and a {f'rollout of {rollout}' if rollout else 'query'}"
    return f"{tasks.path} has {found} a task, and {needed + evolves} are needed for {asked}"


def filled(point: OperatorsProblem, test: OperatorsTest) -> dict[str, Any]:
    """With the numbers of tasks that are really used, for each part."""
    found, parts = point.model_dump(mode="json"), point.tasks._parts.values()
    scored = [part._count(part.scored_on, test.tasks) for part in parts]
    found["tasks"] |= {"scored": _in_words(point.tasks, scored)}
    if len(parts) > 1:
        found["tasks"] |= {"weights": ", ".join(f"{each:g}" for each in point.tasks._weights)}
    if isinstance(point, OperatorsPoint):
        trained = [part._count("train", point.train.tasks) for part in parts]
        found["train"] |= {"tasks": _in_words(point.tasks, trained)}
    return found | {"test": test.model_dump(mode="json") | {"tasks": sum(scored)}}


def _in_words(tasks: Operators, counts: list[int]) -> int | str:
    each = (f"{count:,} of {name}" for name, count in zip(tasks._parts, counts, strict=True))
    return f"{sum(counts):,} ({', '.join(each)})" if counts[1:] else counts[0]


def shifted_problem(point: OperatorsPoint, shift: Shift) -> OperatorsProblem:
    if shift.covariates:
        refuse(("covariates", "does not apply to operators"))
    problem = shifted(OperatorsProblem, point, {"tasks": shift.tasks})
    if mismatch := point.tasks.shift_fault(problem.tasks):
        refuse(("tasks", mismatch))
    if point.model._fits_equations and (fault := point.model._fault(problem.tasks.layout)):
        refuse(("tasks", fault))
    return problem
