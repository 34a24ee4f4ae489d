"""The config keys of an operators experiment, and the shifts that it allows."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, ValidationInfo, field_validator, model_validator

from iclops.config.problems import ConfigProblem
from iclops.config.schema import Lengths, Section, Shift, TestSection
from iclops.config.sweeps import shifted
from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.settings import Settings, TaskCount, refuse
from iclops.operators.families.icon_suite import IconSuite
from iclops.operators.families.recorded import Recorded
from iclops.operators.family import AnyOperators, Operators, SolvedEquations
from iclops.operators.layout import Symmetry
from iclops.operators.model import AnyOperatorModel, OperatorModel
from iclops.operators.models.transformer import Transformer
from iclops.operators.settings import MOST_PAIRS, OperatorTraining

# The suite's functions are smooth, and each of its types needs many tasks.
_ICON_TRAINING = {"tasks": 56000, "batch": 32, "steps": 18000}
_ICON_PATCH = 10


class OperatorsTest(TestSection):
    """The `test` of an operators experiment."""

    kind = "operators"

    tasks: TaskCount = 500
    """The number of test tasks. For `icon_suite` the default is 100 of each type."""
    prompt_length: Lengths = (1, 3, 5)
    """The numbers m of pairs in a test prompt. Each is scored."""
    rollout: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For trajectories: the number of steps to forecast, with each prediction as the next input.
    Every step is scored."""
    start: Literal["last", "new", "next"] = "last"
    """For trajectories: what is forecast. `last` continues the prompt. `new` starts from a new
    state under the prompt's equation, for `evolution` and `conservation_law`. `next` starts from
    the first frame of the next test task, for data whose trajectories follow one equation."""
    average_views: bool = True
    """Whether the model's test answers are [averaged over the family's
    symmetries](operators.md#the-model). The commands `solve` and `rollout` always average them."""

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


class OperatorsProblem(Settings):
    tasks: AnyOperators

    @field_validator("tasks")
    @classmethod
    def _has_layout(cls, tasks: Operators) -> Operators:
        try:
            layout = tasks.layout
        except IclopsError as error:
            refuse(("family", str(error)))
        except Exception as error:  # a user's family draws a trial task, and may raise anything
            refuse(("family", f"{tasks.family} raised {type(error).__name__}: {error}"))
        # A user's class may declare the key anew, with a type that checks nothing.
        if unknown := sorted(set(tasks._symmetries) - set(known := get_args(Symmetry))):
            refuse(("family", f"unknown symmetry '{unknown[0]}'; {suggestion(unknown[0], known)}"))
        if "shift" in tasks._symmetries and not layout.periodic:
            refuse(("periodic", "the symmetry shift needs periodic: true"))
        return tasks


class OperatorsPoint(OperatorsProblem):
    """One point of a sweep."""

    model: AnyOperatorModel
    train: OperatorTraining

    @field_validator("train", mode="before")
    @classmethod
    def _suit_tasks(cls, given: Section, info: ValidationInfo) -> Section:
        return (_ICON_TRAINING if isinstance(info.data.get("tasks"), IconSuite) else {}) | given

    @field_validator("model")
    @classmethod
    def _suit_grid(cls, model: OperatorModel, info: ValidationInfo) -> OperatorModel:
        if isinstance(model, Transformer) and not model.patch and "tasks" in info.data:
            tasks = info.data["tasks"]
            patch = (
                _ICON_PATCH if isinstance(tasks, IconSuite) else model.patch_on(tasks.layout.grid)
            )
            return model.model_copy(update={"patch": patch})
        return model

    @model_validator(mode="after")
    def _can_train(self) -> Self:
        if fault := self.model._fault(self.tasks.layout):
            refuse(("model", fault))
        if (longest := self.train.prompt_length.longest) > MOST_PAIRS:
            refuse(("train", f"the limit of prompt_length is {MOST_PAIRS} pairs"))
        if isinstance(tasks := self.tasks, Recorded) and not len(tasks.numbers("train")):
            message = (
                f"{tasks.path} holds too few tasks ({tasks.recording.tasks}) to train on some and "
                f"keep a share of {tasks.test_share:g}. A task is one whole trajectory, or all of "
                "one operator's pairs"
            )
            refuse(("tasks", message))
        if shortage := _shortage(self.tasks, longest + 1):
            refuse(("train", f"{shortage} for a prompt_length of {longest} and a query"))
        if isinstance(self.tasks, IconSuite) and self.train.tasks < len(self.tasks.types):
            refuse(("train", "there are fewer tasks than types"))
        return self


def unused(point: OperatorsPoint) -> dict[tuple[str, str], str]:
    keys = () if point.model._is_network else ("optimiser", "steps", "rate", "batch", "validation")
    return {("train", key): "on an equation fit, which has no network" for key in keys}


def suited_test(test: OperatorsTest, points: list[OperatorsPoint]) -> OperatorsTest:
    for point in points:
        if (test.rollout or test.start != "last") and not point.tasks.layout.evolves:
            key = "rollout" if test.rollout else "start"
            raise ConfigProblem(((key,), f"the tasks of {point.tasks.family} are no trajectories"))
    types = max(_types(point.tasks) for point in points)
    if types and "tasks" not in test.model_fields_set:
        return test.model_copy(update={"tasks": 100 * types})
    return test


def check_testable(tasks: Operators, test: OperatorsTest, keys: tuple[str, ...]) -> None:
    if shortage := _shortage(tasks, test.least_pairs):
        asked = f"a rollout of {test.rollout}" if test.rollout else "a query"
        message = f"{shortage} for a prompt_length of {max(test.prompt_length)} and {asked}"
        raise ConfigProblem((keys, message))
    if test.start == "new" and not isinstance(tasks, SolvedEquations):
        message = (
            f"{tasks.family} has one trajectory of each task, so start cannot be new; try next"
        )
        raise ConfigProblem((keys, message))
    if test.tasks < _types(tasks):
        raise ConfigProblem((keys, f"{test.tasks} tasks are too few for {_types(tasks)} types"))


def _types(tasks: Operators) -> int:
    return len({*tasks.types, *tasks.held_out}) if isinstance(tasks, IconSuite) else 0


def _shortage(tasks: Operators, needed: int) -> str | None:
    if not isinstance(tasks, Recorded) or tasks.pairs >= needed:
        return None
    evolves = tasks.layout.evolves
    found = f"{tasks.recording.length} {'frames' if evolves else 'pairs'}"
    return f"{tasks.path} has {found} a task, and {needed + evolves} are needed"


def filled(point: OperatorsProblem, test: OperatorsTest) -> dict[str, Any]:
    return point.model_dump(mode="json") | {"test": test.model_dump(mode="json")}


def extra_columns(test: OperatorsTest) -> tuple[str, ...]:
    return ("horizon",) if test.rollout else ()


def shifted_problem(point: OperatorsPoint, shift: Shift) -> OperatorsProblem:
    if shift.covariates:
        raise ConfigProblem((("covariates",), "does not apply to operators"))
    problem = shifted(OperatorsProblem, point, {"tasks": shift.tasks})
    if mismatch := point.tasks.shift_fault(problem.tasks):
        raise ConfigProblem((("tasks",), mismatch))
    return problem
