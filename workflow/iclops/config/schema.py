"""The keys of a config file."""

import re
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from iclops.core import catalogue
from iclops.core.baseline import STAGES
from iclops.core.hints import suggestion
from iclops.core.own_code import is_own, own_attribute, own_function
from iclops.core.settings import Positive, PromptLength, Settings, as_list, distinct, refuse
from iclops.report.glossary import METRICS
from iclops.report.settings import Claim, Look, Overlay, Selection

CONFIG_VERSION = 1


def _folder_name(name: str) -> str:
    taken = r"claims\.\w+|report\.html|study\.json|overlay-.*\.(png|pdf|tex)"
    if not re.fullmatch(r"\w([\w.+-]{0,78}[\w+-])?", name) or re.fullmatch(taken, name, re.I):
        raise ValueError(
            f"'{name}' is not a safe folder name; use letters, digits, '-', '_' or '.'"
        )
    return name


Listed = BeforeValidator(as_list)
Distinct = AfterValidator(distinct)
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Seeds = Annotated[tuple[Seed, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Lengths = Annotated[tuple[PromptLength, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Section = dict[str, Any]


class Study(Settings):
    """A study is a set of experiments. These keys stand at the top level of its config file."""

    name: Annotated[str, AfterValidator(_folder_name)] | None = None
    """The study's folder under `results/`. By default it is the file's name without its extension.
    It is not inherited through `extends`."""
    experiments: list[Section] = []
    """The list of experiments. If a file has none, the default config's experiments are run."""
    extends: str | None = None
    """The path of another config, relative to this file. Its experiments and overlays are put
    before this file's own."""
    seeds: Seeds = (0,)
    """The random seeds of every experiment that has no `seeds` of its own."""
    seeds_of: dict[str, Seeds] = {}
    """The seeds of some experiments by name, in place of their own. It serves to give more seeds to
    the experiments of a config that this one `extends`."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """[Where networks train](training.md#gpus): `cpu`, `cuda` or `auto`. `auto` uses a GPU
    for the trainings that gain from one."""
    cuda_graphs: bool = False
    """Whether training steps on a GPU are replayed as [CUDA graphs](training.md#gpus)."""
    deterministic: bool = True
    """Whether a GPU uses only kernels that [give the same result each
    time](training.md#gpus)."""
    tensorboard: bool = False
    """Whether trainings write their losses [for TensorBoard](training.md)."""
    data_dir: str | None = None
    """A folder in which to look for data sets. It is tried before the folder that the environment
    variable `ICLOPS_DATA` names, and before any download."""
    mirrors: dict[str, Annotated[tuple[str, ...], Listed, Field(min_length=1)]] = {}
    """For each data set's name, the base URLs to download it from instead of the official ones."""
    max_memory_gb: Positive = 16
    """The memory limit for one step of the pipeline, in GB. A study with a step that is estimated
    to need more is refused before it starts."""
    overlays: list[Overlay] = []
    """A list of [comparisons of several experiments](studies.md#compare)."""
    figures: Look = Look()
    """The [size, labels and methods](studies.md#put-it-in-a-paper) of all figures and tables."""
    version: Annotated[int, Field(ge=1, le=CONFIG_VERSION)] = 1
    """The version of the config format that the file is written in."""


class MoreSeeds(Settings):
    """The `more_seeds` of an experiment.

    A claim or a slope over several points uses only the seeds that all of those have.
    """

    where: Selection
    """The points of the sweep, by a value or a list of values for some of their columns."""
    seeds: Seeds
    """The seeds that these points get besides the experiment's."""


class Outline(Settings):
    """One entry of `experiments`. It trains and scores models on one family of tasks."""

    name: Annotated[str, AfterValidator(_folder_name)]
    """The experiment's name, which is also its folder under `results/<study>/`."""
    kind: Annotated[str, AfterValidator(str.lower)]
    """`systems` for linear systems and PDEs, `transport` for optimal transport, or `operators` for
    any map between functions on a grid."""
    tasks: Section
    """The family that tasks are drawn from, and its settings."""
    covariates: Section = {}
    """For systems only: the distribution of the right-hand sides x in Ay = x."""
    model: Section = {}
    """The model's architecture and its settings, or [a list of
    models](studies.md#compare)."""
    train: Section = {}
    """How the model is trained."""
    test: Section = {}
    """How the model is scored."""
    seeds: Seeds | None = None
    """The random seeds. Each model is trained once for each seed. By default they are the
    study's."""
    more_seeds: MoreSeeds | None = None
    """Further seeds for some points of a sweep."""
    paper: str = ""
    """The paper that the experiment reproduces, if any. Give its title, or one of the short names
    `linear-systems` and `optimal-transport`."""
    item: str = ""
    """The part of the paper that the experiment reproduces, such as `Figure 1`."""
    note: str = ""
    """A few sentences about the experiment, which the report shows."""
    claims: list[Claim] = []
    """A list of [statements to test](results.md#claims). Testing them needs at least two seeds."""
    figures: Look = Look()
    """Settings that override the study's `figures` for this experiment."""


class Shift(Settings):
    """One entry of `test.shifts`: a test on another distribution than the model was trained on.

    A shift changes only the settings that it names. A list of values makes one shift for each.
    """

    tasks: Section = {}
    """The settings under `tasks` that differ in this test."""
    covariates: Section = {}
    """For systems only: the settings under `covariates` that differ in this test."""


Names = Annotated[tuple[str, ...], Listed]


class TestSection(Settings):
    """The keys of `test` that all kinds have. Each kind adds `tasks` and `prompt_length`."""

    kind: ClassVar[str]

    shifts: dict[str, Shift] = {}
    """Tests on other distributions than in training. Each key is the name of one shift."""
    baselines: Names = ()
    """Further methods to score, each a [built-in name](metrics.md) or your own as
    `file.py:function`."""
    without: Names = ()
    """Built-in baselines to leave out. They are neither fitted nor trained. In transport, it also
    takes the slow metrics `c2st`, `novelty` and `mmd2_pooled`."""
    metrics: Names = ()
    """Further metrics, each a [built-in name](metrics.md) or [your
    own](own-code.md) as `file.py:function`."""

    @field_validator("baselines")
    @classmethod
    def _baselines(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        known = catalogue.baselines(cls.kind)
        return _checked(names, "baseline", known, taken=[*known, *STAGES])

    @field_validator("without")
    @classmethod
    def _built_in(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        optional = [name for name, (m, _) in catalogue.metrics(cls.kind).items() if m.optional]
        return _checked(names, "baseline", [*catalogue.baselines(cls.kind), *optional])

    @field_validator("metrics")
    @classmethod
    def _metrics(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        known = [name for name, (each, _) in catalogue.metrics(cls.kind).items() if each.function]
        return _checked(names, "metric", known, taken=METRICS)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("baselines", "metrics"):
            for name in set(getattr(self, key)) & set(self.without):
                refuse(("without", f"'{name}' is under `{key}` too"))
        return self

    @property
    def asked_metrics(self) -> tuple[str, ...]:
        return self.metrics

    @property
    def extra_columns(self) -> tuple[str, ...]:
        """Those that this test adds to the metrics."""
        return ()

    @property
    def labels(self) -> dict[str, str]:
        """Defaults for `figures.labels`."""
        return {}


def _checked(
    names: tuple[str, ...], what: str, known: Collection[str], taken: Collection[str] = ()
) -> tuple[str, ...]:
    """Built-in names and, if some names are `taken`, a user's functions under other names."""
    found = tuple(own_function(n) if taken and is_own(n) else n.strip().lower() for n in names)
    for name in found:
        if not (taken and is_own(name)) and name not in known:
            own = " (your own is `file.py:function`)" if taken else ""
            raise ValueError(f"unknown {what} '{name}'; {suggestion(name, known)}{own}")
        if is_own(name) and own_attribute(name) in taken:
            raise ValueError(f"rename the function of {name}: a built-in one has that name")
    distinct(tuple(map(own_attribute, found)))  # the rows carry a function's name alone
    return found
