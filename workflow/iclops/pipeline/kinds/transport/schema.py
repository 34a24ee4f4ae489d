"""The config keys of a transport experiment, and the shifts that it allows."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, ValidationInfo, field_validator, model_validator

from iclops.common.hints import suggestion
from iclops.common.settings import Settings, TaskCount, refuse
from iclops.pipeline.config.problems import ConfigProblem
from iclops.pipeline.config.schema import (
    Lengths,
    Listed,
    Section,
    Shift,
    distinct_functions,
    own_baseline,
)
from iclops.pipeline.config.sweeps import shifted
from iclops.transport.families.dataset import Classes
from iclops.transport.families.gaussian import Gaussian
from iclops.transport.family import AnyTargets, Targets, TransportFamily
from iclops.transport.model import (
    MAX_TRANSPORT_PROMPT,
    AnyTransportModel,
    TransportTraining,
    derived_penalty,
)
from iclops.transport.models.cross_attention import CrossAttention

TRANSPORT_BASELINES = ("gaussian_plugin", "entropic", "resample", "no_prompt", "floor")


def _transport_baseline(name: str) -> str:
    return name if name == "nearest_neighbour" else own_baseline(name)


def _built_in_baseline(name: str) -> str:
    if name not in TRANSPORT_BASELINES:
        raise ValueError(f"unknown baseline '{name}'; {suggestion(name, TRANSPORT_BASELINES)}")
    return name


class TransportTest(Settings):
    """The `test` of a transport experiment."""

    tasks: TaskCount | None = None
    """Number of test tasks (200), or of prompts for each class of a data set (4)."""
    prompt_length: Lengths = (16, 64, 256)
    """Test prompt lengths."""
    shifts: dict[str, Shift] = {}
    """Out-of-domain tests of a synthetic family, by name."""
    baselines: Annotated[
        tuple[Annotated[str, AfterValidator(_transport_baseline)], ...],
        Listed,
        AfterValidator(distinct_functions),
    ] = ()
    """More baselines: `nearest_neighbour`, or your own as `file.py:function`."""
    without: Annotated[tuple[Annotated[str, AfterValidator(_built_in_baseline)], ...], Listed] = ()
    """Built-in baselines to leave out, such as `entropic` on very long prompts."""
    timing: bool = False
    """Also report `seconds` for each task: the one metric that differs from run to run."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if max(self.prompt_length) > MAX_TRANSPORT_PROMPT:
            refuse(("prompt_length", f"at most {MAX_TRANSPORT_PROMPT} for transport"))
        return self

    def count(self, family: Targets) -> int:
        return self.tasks or (200 if isinstance(family, TransportFamily) else 4)


class TransportProblem(Settings):
    tasks: AnyTargets


class TransportPoint(TransportProblem):
    """One point of a sweep."""

    model: AnyTransportModel
    train: TransportTraining

    @field_validator("train", mode="before")
    @classmethod
    def _suit_model(cls, given: Section, info: ValidationInfo) -> Section:
        if not {"tasks", "model"} <= info.data.keys():
            return given
        classes = not isinstance(info.data["tasks"], TransportFamily)
        if classes and "tasks" in given:
            refuse(("tasks", "a data set has one training task for each class; leave this out"))
        dim = None if classes else info.data["tasks"].dim
        settings = info.data["model"].training_defaults(dim) | given
        linear = info.data["model"].architecture == "linear_attention"
        if str(settings.get("loss")).lower() == "quadratic" and not linear:
            refuse(("loss", "the quadratic loss suits the architecture linear_attention only"))
        return settings


def filled(point: TransportProblem, test: TransportTest) -> dict[str, Any]:
    tasks = point.tasks
    sections = point.model_dump(mode="json")
    sections["test"] = test.model_dump(mode="json") | {"tasks": test.count(tasks)}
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
        sections["train"]["steps"] = steps if isinstance(tasks, TransportFamily) else None
    return sections


def shifted_problem(point: TransportPoint, shift: Shift) -> TransportProblem:
    problem = shifted(TransportProblem, point, shift.model_dump(exclude_defaults=True))
    trained, tested = point.tasks, problem.tasks
    if not (isinstance(trained, TransportFamily) and isinstance(tested, TransportFamily)):
        raise ConfigProblem((("tasks",), "a data set takes no shifts; see tasks.held_out"))
    if (tested.dim, tested.source) != (trained.dim, trained.source):
        raise ConfigProblem((("tasks",), "a shift must keep the dimension and the source"))
    return problem
