"""The keys of a config file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from iclops.common.hints import suggestion
from iclops.common.own_code import own_function
from iclops.common.settings import (
    Positive,
    PromptLength,
    Settings,
    TaskCount,
    as_list,
    distinct,
    refuse,
)
from iclops.report.settings import Claim, Overlay
from iclops.report.wording import METHODS
from iclops.systems.covariance import AnyCovariates
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemModel, SystemTraining
from iclops.transport.family import AnyTargets, TransportFamily
from iclops.transport.model import MAX_TRANSPORT_PROMPT, AnyTransportModel, TransportTraining

CONFIG_VERSION = 1
TRANSPORT_BASELINES = ("gaussian_plugin", "entropic", "resample", "no_prompt", "floor")


def _folder_name(name: str) -> str:
    taken = r"claims\.\w+|report\.html|study\.json|overlay-.*\.(png|pdf)"
    if not re.fullmatch(r"\w([\w.+-]{0,78}[\w+-])?", name) or re.fullmatch(taken, name, re.I):
        raise ValueError(
            f"'{name}' is not a safe folder name; use letters, digits, '-', '_' or '.'"
        )
    return name


def _own_baseline(name: str) -> str:
    function = own_function(name)
    if name.rpartition(":")[2] in METHODS:
        raise ValueError(f"rename the function of {name}: a built-in method has that name")
    return function


def _transport_baseline(name: str) -> str:
    return name if name == "nearest_neighbour" else _own_baseline(name)


def _built_in_baseline(name: str) -> str:
    if name not in TRANSPORT_BASELINES:
        raise ValueError(f"unknown baseline '{name}'; {suggestion(name, TRANSPORT_BASELINES)}")
    return name


def _distinct_functions(names: tuple[str, ...]) -> tuple[str, ...]:
    """A baseline's rows carry its function's name alone."""
    distinct(tuple(name.rpartition(":")[2] for name in names))
    return names


Listed = BeforeValidator(as_list)
OwnBaseline = Annotated[str, AfterValidator(_own_baseline)]
Distinct = AfterValidator(distinct)
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Seeds = Annotated[tuple[Seed, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Lengths = Annotated[tuple[PromptLength, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Section = dict[str, Any]


class Study(Settings):
    """The top level of a config file."""

    experiments: list[Section] = []
    """The experiments. A file without any runs those of the default config."""
    extends: str | None = None
    """Another config, relative to this one, whose experiments and overlays come first."""
    seeds: Seeds = (0,)
    """Seeds of the experiments that name none."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the trainings that gain from a GPU run."""
    data_dir: str | None = None
    """A folder searched for data sets, before `ICLOPS_DATA` and before any download."""
    mirrors: dict[str, Annotated[tuple[str, ...], Listed, Field(min_length=1)]] = {}
    """For a data set's name, base URLs to use in place of the official ones."""
    max_memory_gb: Positive = 16
    """A step estimated to need more is refused before the run starts."""
    overlays: list[Overlay] = []
    """Figures that draw several experiments together."""
    version: Annotated[int, Field(ge=1, le=CONFIG_VERSION)] = 1
    """The version of this format."""


class Outline(Settings):
    """One entry of `experiments`."""

    name: Annotated[str, AfterValidator(_folder_name)]
    """The folder that its results go in."""
    kind: Literal["systems", "transport"]
    """Linear systems and PDEs, or optimal transport."""
    tasks: Section
    """The task family and its settings."""
    covariates: Section = {}
    """Systems only: the law of the right-hand sides."""
    model: Section = {}
    """The architecture and its settings."""
    train: Section = {}
    """How the model is trained."""
    test: Section = {}
    """How it is scored."""
    seeds: Seeds | None = None
    """One model is trained for each. By default the study's."""
    item: str = ""
    """What it reproduces, such as `Figure 1`."""
    note: str = ""
    """A few sentences for the report."""
    claims: list[Claim] = []
    """Statements to put to the test. They need at least two seeds."""


class Shift(Settings):
    """One entry of `test.shifts`. It overrides only what it names."""

    tasks: Section = {}
    """Changes to `tasks`."""
    covariates: Section = {}
    """Systems only: changes to `covariates`."""


class SystemsTest(Settings):
    """The `test` of a systems experiment."""

    tasks: TaskCount = 1000
    """Number of test tasks."""
    prompt_length: Lengths = (1000, 4000, 16000)
    """Test prompt lengths, m."""
    shifts: dict[str, Shift] = {}
    """Out-of-domain tests, by name."""
    baselines: Annotated[tuple[OwnBaseline, ...], Listed, AfterValidator(_distinct_functions)] = ()
    """Your own, each as `file.py:function`."""
    reference_refinements: Annotated[int, Field(ge=1, le=6)] | None = None
    """For `p1`: also measure against the solution on a mesh halved this many times."""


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
        AfterValidator(_distinct_functions),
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


class SystemsProblem(Settings):
    tasks: AnySystems
    covariates: AnyCovariates

    @field_validator("covariates")
    @classmethod
    def _suit_tasks(cls, covariates: Any, info: ValidationInfo) -> Any:
        if "tasks" in info.data:
            covariates.check_suits(info.data["tasks"])
        return covariates


class SystemsPoint(SystemsProblem):
    """One point of a sweep."""

    model: AnySystemArchitecture
    train: SystemTraining

    @field_validator("train", mode="before")
    @classmethod
    def _suit_model(cls, given: Section, info: ValidationInfo) -> Section:
        if (model := info.data.get("model")) is None:
            return given
        network = isinstance(model, SystemModel)
        for key in ("start", "start_scale") if network else ("batch",):
            if key in given:
                refuse((key, f"does not apply to the architecture {model.architecture}"))
        if network and str(given.get("optimiser", "adam")).lower() != "adam":
            refuse(("optimiser", f"the architecture {model.architecture} is trained by adam"))
        return model.training_defaults(given) | given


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
