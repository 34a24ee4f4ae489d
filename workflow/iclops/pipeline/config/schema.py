"""The keys of a config file."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
)

from iclops.common.own_code import own_function
from iclops.common.settings import (
    Positive,
    PromptLength,
    Settings,
    as_list,
    distinct,
)
from iclops.report.settings import Claim, Look, Overlay
from iclops.report.wording import RESERVED_METHODS

CONFIG_VERSION = 1


def _folder_name(name: str) -> str:
    taken = r"claims\.\w+|report\.html|study\.json|overlay-.*\.(png|pdf|tex)"
    if not re.fullmatch(r"\w([\w.+-]{0,78}[\w+-])?", name) or re.fullmatch(taken, name, re.I):
        raise ValueError(
            f"'{name}' is not a safe folder name; use letters, digits, '-', '_' or '.'"
        )
    return name


def own_baseline(name: str) -> str:
    function = own_function(name)
    if name.rpartition(":")[2] in RESERVED_METHODS:
        raise ValueError(f"rename the function of {name}: a built-in method has that name")
    return function


def distinct_functions(names: tuple[str, ...]) -> tuple[str, ...]:
    """A baseline's rows carry its function's name alone."""
    distinct(tuple(name.rpartition(":")[2] for name in names))
    return names


Listed = BeforeValidator(as_list)
OwnBaseline = Annotated[str, AfterValidator(own_baseline)]
Distinct = AfterValidator(distinct)
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Seeds = Annotated[tuple[Seed, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Lengths = Annotated[tuple[PromptLength, ...], Listed, Distinct, Field(min_length=1, max_length=100)]
Section = dict[str, Any]


class Study(Settings):
    """The top level of a config file."""

    name: Annotated[str, AfterValidator(_folder_name)] | None = None
    """The folder under `results/`. By default the file's stem. `extends` does not pass it on."""
    experiments: list[Section] = []
    """The experiments. A file without any runs those of the default config."""
    extends: str | None = None
    """Another config, relative to this one, whose experiments and overlays come first."""
    seeds: Seeds = (0,)
    """Seeds of the experiments that name none."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """[Where networks train](training.md#which-device). `auto` takes a GPU where it is quicker."""
    cuda_graphs: bool = False
    """Replay a GPU's training steps as [CUDA graphs](training.md#cuda-graphs)."""
    deterministic: bool = True
    """Keep a GPU to the kernels that [repeat exactly](training.md#precision-and-repeatability)."""
    data_dir: str | None = None
    """A folder searched for data sets, before `ICLOPS_DATA` and before any download."""
    mirrors: dict[str, Annotated[tuple[str, ...], Listed, Field(min_length=1)]] = {}
    """For a data set's name, base URLs to use in place of the official ones."""
    max_memory_gb: Positive = 16
    """A step estimated to need more is refused before the run starts."""
    overlays: list[Overlay] = []
    """[Comparisons](comparing.md#across-experiments) of several experiments."""
    figures: Look = Look()
    """The [size, labels and methods](figures.md) of figures and tables."""
    version: Annotated[int, Field(ge=1, le=CONFIG_VERSION)] = 1
    """The version of this format."""


class Outline(Settings):
    """One entry of `experiments`."""

    name: Annotated[str, AfterValidator(_folder_name)]
    """The folder that its results go in."""
    kind: Annotated[str, AfterValidator(str.lower)]
    """`systems` for linear systems and PDEs, `transport` for optimal transport, or `operators` for
    any map between functions on a grid."""
    tasks: Section
    """The task family and its settings."""
    covariates: Section = {}
    """Systems only: the law of the right-hand sides."""
    model: Section = {}
    """The architecture and its settings, or [a list of them](comparing.md#several-models)."""
    train: Section = {}
    """How the model is trained."""
    test: Section = {}
    """How it is scored."""
    seeds: Seeds | None = None
    """One model is trained for each. By default the study's."""
    paper: str = ""
    """The paper that it reproduces, if any: a title, `linear-systems` or `optimal-transport`."""
    item: str = ""
    """What it reproduces, such as `Figure 1`."""
    note: str = ""
    """A few sentences for the report."""
    claims: list[Claim] = []
    """Statements to put to the test. They need at least two seeds."""
    figures: Look = Look()
    """Changes to the study's `figures`."""


class Shift(Settings):
    """One entry of `test.shifts`. It overrides only what it names. A list in it is a sweep."""

    tasks: Section = {}
    """Changes to `tasks`."""
    covariates: Section = {}
    """Systems only: changes to `covariates`."""
