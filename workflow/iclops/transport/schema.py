"""The config keys of a transport experiment, and the shifts that it allows."""

from typing import Any, Self

from pydantic import ValidationInfo, field_validator, model_validator

from iclops.config.schema import Lengths, Section, Shift, TestSection
from iclops.config.sweeps import shifted
from iclops.core.paths import UserPath
from iclops.core.settings import Settings, TaskCount, refuse
from iclops.transport.families.dataset import Classes
from iclops.transport.families.gaussian import Gaussian
from iclops.transport.families.groups import Groups
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.family import AnyTargets, PairFamily, Targets, TransportFamily
from iclops.transport.model import AnyTransportModel, TransportModel
from iclops.transport.models.cross_attention import CrossAttention
from iclops.transport.settings import MAX_TRANSPORT_PROMPT, TransportTraining, derived_penalty


class TransportTest(TestSection):
    """The `test` of a transport experiment.

    A data set takes no shifts. Only for `two_sided` may a shift change the dimension or the source.
    """

    kind = "transport"

    tasks: TaskCount | None = None
    """The number of test tasks, by default 200, or 32 for `two_sided`. For a data set it is the
    number of prompts for each class, by default 4. For `family: groups` it is the number of prompts
    for each pair of groups, by default 2."""
    prompt_length: Lengths = (16, 64, 256)
    """The numbers m of source samples, and of target samples, in a test prompt. Each is scored."""
    timing: bool = False
    """The same as naming `seconds` in `metrics`."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if max(self.prompt_length) > MAX_TRANSPORT_PROMPT:
            refuse(("prompt_length", f"at most {MAX_TRANSPORT_PROMPT} for transport"))
        return self

    @property
    def asked_metrics(self) -> tuple[str, ...]:
        return (*self.metrics, "seconds") if self.timing else self.metrics

    def count(self, family: Targets, reads_source: bool) -> int:
        return self.tasks or family.test_prompts or (32 if reads_source else 200)


class TransportProblem(Settings):
    tasks: AnyTargets


class TransportPoint(TransportProblem):
    """One point of a sweep."""

    model: AnyTransportModel
    train: TransportTraining

    @field_validator("model")
    @classmethod
    def _suit_tasks(cls, model: TransportModel, info: ValidationInfo) -> TransportModel:
        if (tasks := info.data.get("tasks")) is None:
            return model
        if isinstance(tasks, PairFamily) and not model.reads_source:
            refuse(("architecture", f"the pairs of {tasks.family} need the architecture two_sided"))
        if model.reads_source and (reason := _why_not_two_sided(tasks)):
            refuse(("architecture", reason))
        return model

    @field_validator("tasks")
    @classmethod
    def _can_train(cls, tasks: Targets) -> Targets:
        if isinstance(tasks, W2Benchmark):
            refuse(("family", "the benchmark is for testing only; name it in one of test.shifts"))
        return tasks

    @field_validator("train")
    @classmethod
    def _has_sides(cls, train: TransportTraining, info: ValidationInfo) -> TransportTraining:
        model = info.data.get("model")
        if model and model.reads_source and min(train.prompt_length.mix) < 2:
            refuse(("prompt_length", "a side needs at least two points"))
        return train

    @field_validator("train", mode="before")
    @classmethod
    def _suit_model(cls, given: Section, info: ValidationInfo) -> Section:
        if not {"tasks", "model"} <= info.data.keys():
            return given
        if info.data["model"].reads_source:
            return _two_sided_training(info.data["tasks"], info.data["model"], given)
        if str(given.get("loss")).lower() == "map_error":
            refuse(("loss", "the loss map_error suits the architecture two_sided only"))
        classes = not isinstance(info.data["tasks"], TransportFamily)
        if classes and "tasks" in given:
            refuse(("tasks", "a data set has one training task for each class; leave this out"))
        dim = None if classes else info.data["tasks"].dim
        settings = info.data["model"].training_defaults(dim) | given
        linear = info.data["model"].architecture == "linear_attention"
        if str(settings.get("loss")).lower() == "quadratic" and not linear:
            refuse(("loss", "the quadratic loss suits the architecture linear_attention only"))
        return settings


def _why_not_two_sided(tasks: Targets) -> str | None:
    if isinstance(tasks, Classes):
        return "a two-sided model takes pairs; for pairs of a table's classes, use `family: groups`"
    if isinstance(tasks.source, UserPath):
        return "a two-sided model takes no table as tasks.source; put it in `family: groups`"
    return None


def _two_sided_training(tasks: Any, model: TransportModel, given: Section) -> Section:
    losses = ["map_error", "mmd"] if tasks.map_is_known else ["mmd"]
    settings = model.training_defaults(None) | {"loss": losses[0]} | given
    if isinstance(settings["loss"], str) and settings["loss"].lower() not in losses:
        refuse(("loss", f"on these tasks a two-sided model takes {' or '.join(losses)}"))
    if isinstance(tasks, Groups) and settings.get("validation"):
        refuse(("validation", "groups have no tasks to spare; use `scored_on: validation`"))
    return settings


def unused(point: TransportPoint) -> dict[tuple[str, str], str]:
    tasks, train, found = point.tasks, point.train, {}
    if train.loss == "map_error":
        found["train", "penalty"] = "with the loss map_error"
    if train.loss == "quadratic":
        found["train", "queries"] = "with the quadratic loss"
    if train.epochs:
        found["train", "steps"] = "beside `epochs`"
    coder = tasks.autoencoder if isinstance(tasks, Classes) else None
    if coder and coder.epochs and "steps" in coder.model_fields_set:
        found["tasks", "autoencoder"] = "by its `steps`, beside its `epochs`"
    if isinstance(tasks, Classes) and tasks.dataset and not isinstance(tasks.source, UserPath):
        found["tasks", "scale_columns"] = "on a named data set, which is no table"
    if tasks.keep_source and not isinstance(tasks.source, UserPath):
        found["tasks", "keep_source"] = "unless `source` is a table"
    return found


def suited_test(test: TransportTest, points: list[TransportPoint]) -> TransportTest:
    if not any(two_sided := [point.model.reads_source for point in points]):
        return test
    if not all(two_sided):
        message = (
            "two_sided has other baselines than the models that know their source, so it needs "
            "an experiment of its own; compare the two in an overlay"
        )
        refuse(((), message))
    if min(test.prompt_length) < 2:
        refuse(("prompt_length", "a side needs at least two points"))
    return test


def filled(point: TransportProblem, test: TransportTest) -> dict[str, Any]:
    tasks = point.tasks
    sections = point.model_dump(mode="json")
    two_sided = isinstance(point, TransportPoint) and point.model.reads_source
    sections["test"] = test.model_dump(mode="json") | {"tasks": test.count(tasks, two_sided)}
    dim = tasks.dim if isinstance(tasks, TransportFamily) else None
    if isinstance(tasks, Classes) and (dim := tasks.code_size):
        sections["tasks"] |= {
            "latent_dim": dim,
            "autoencoder": tasks.pretraining.model_dump(mode="json"),
        }
    if isinstance(tasks, Gaussian):
        sections["tasks"]["intrinsic_dim"] = tasks.intrinsic_dim or sum(tasks.free_counts)
    if isinstance(point, TransportPoint) and dim:  # a table tells its width only once it is read
        sections["train"]["penalty"] = point.train.penalty or derived_penalty(dim)
        if isinstance(point.model, CrossAttention):
            sections["model"]["width"] = point.model.hidden_width(dim)
    if isinstance(point, TransportPoint) and point.train.epochs:
        steps = point.train.step_count(point.train.tasks)
        sections["train"]["steps"] = None if isinstance(tasks, Classes) else steps
    return sections


def shifted_problem(point: TransportPoint, shift: Shift) -> TransportProblem:
    changes = shift.model_dump(exclude_defaults=True)
    if point.model.reads_source and "family" in shift.tasks:  # it brings its own source
        changes["tasks"] = {"source": "gaussian"} | shift.tasks
    problem = shifted(TransportProblem, point, changes)
    fault = _why_not_two_sided if point.model.reads_source else point.tasks.shift_fault
    if reason := fault(problem.tasks):
        refuse(("tasks", reason))
    return problem
