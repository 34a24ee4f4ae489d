"""The settings of claims, figures and overlays, and the columns that they refer to."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from iclops.core.settings import Positive, Settings, as_list, distinct, refuse

KEY_COLUMNS = (
    "method",
    "shift",
    "group",
    "train_tasks",
    "train_prompt_length",
    "test_prompt_length",
)
METRIC_COLUMNS = ("seed", *KEY_COLUMNS, "metric", "norm", "value", "stderr")
Selection = dict[str, Annotated[tuple[bool | int | float | str, ...], BeforeValidator(as_list)]]


WIDTHS = {"column": 3.25, "page": 6.5}
"""In inches."""


def figure_files(name: str) -> list[str]:
    """The first is the one that the report shows."""
    return ["animation.gif"] if name == "animation" else [f"{name}.png", f"{name}.pdf"]


class ScoredModel(NamedTuple):
    """What the step `summarise` is told of one model."""

    evaluation: int
    place: int
    """Its number among the models of that evaluation."""
    swept: dict[str, Any]
    test_sets: dict[str, str]
    """A digest of each shift's test tasks."""
    full_batch: bool
    lengths: tuple[int, ...]


class Condition(Settings):
    """The test that a claim makes, or one entry of its `also`.

    A condition selects rows of the metrics, and reduces each seed's rows to one number. The
    confidence limits of their mean are compared with exactly one of `near`, `at_most` and
    `at_least`.
    """

    metric: str
    """The name of the [metric](metrics.md) to test."""
    where: Selection = {}
    """The rows to select, as a value or a list of values for each column. A `*` in text matches
    anything. By default `method` is `transformer`, `shift` is `none`, `group` is `all` and
    `horizon` is 1, and `step` is the last."""
    over: Selection = {}
    """Tests a ratio. Each selected row is divided by [the matching
    row](studies.md#compare) of the same seed that has these column values instead. If
    several rows match, the smallest value is the divisor."""
    statistic: Literal["value", "geometric_mean", "slope", "r2", "r2_of_mean", "argmin"] = "value"
    """How a seed's rows become one number. `value` takes the value least favourable to the claim,
    and `geometric_mean` their geometric mean. The others treat the metric as a function of
    `against`, called n here: `slope` is its log-log slope, `r2` is the R² of a fit by a/√n + b/n +
    c, and `argmin` is the n at which it is least. `r2_of_mean` is that R² for the mean curve of all
    seeds, with the jackknife's limits."""
    against: str | None = None
    """The independent variable n: a column of the metrics, or the metric `covariance_distance`."""
    near: float | None = None
    """Claims that the statistic is within `tolerance` of this value."""
    tolerance: Positive = 0.25
    """The greatest distance from `near` that the claim allows."""
    at_most: float | None = None
    """Claims that the statistic is at most this value."""
    at_least: float | None = None
    """Claims that the statistic is at least this value."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if [self.near, self.at_most, self.at_least].count(None) != 2:
            refuse(("near", "give exactly one of near, at_most and at_least"))
        if (self.against is None) != (self.statistic in ("value", "geometric_mean")):
            refuse(("against", "goes with the statistics slope, r2, r2_of_mean and argmin only"))
        return self


class Claim(Condition):
    """One entry of `claims`: a statement that the run [tests](results.md#claims).

    A claim has all the keys of a [condition](#condition), and also these.
    """

    claim: str
    """The statement in words, as the report shows it."""
    also: Annotated[tuple[Condition, ...], BeforeValidator(as_list)] = ()
    """A list of further conditions. The claim holds only if all of them hold too."""
    item: str = ""
    """The part of the paper that makes the statement. By default it is the experiment's `item`."""
    paper: str | None = None
    """The paper that makes the statement. By default it is the experiment's `paper`."""

    @property
    def conditions(self) -> list[Condition]:
        return [self, *self.also]


class Look(Settings):
    """The `figures` of a study, an experiment or an overlay.

    The keys of an experiment or an overlay override those of the study.
    """

    width: Annotated[float, Field(ge=2, le=20)] | None = None
    """The width of a figure: `column` (3.25 inches), `page` (6.5 inches) or a number of inches. The
    default is `column` for a figure with one panel, and otherwise `page`."""
    panel_height: Annotated[float, Field(ge=0.8, le=10)] | None = None
    """The height of a row of panels, in inches. By default it follows from their width."""
    font_size: Annotated[float, Field(ge=5, le=20)] = 8
    """The size of all text in a figure, in points."""
    labels: dict[str, str] = {}
    """For the name of any method, metric, column, shift, model or experiment, the text that figures
    and tables show in its place."""
    methods: Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)] = ()
    """The methods that figures and tables compare, in this order. By default they show all."""

    @field_validator("width", mode="before")
    @classmethod
    def _named_width(cls, given: Any) -> Any:
        if isinstance(given, str) and given.isalpha() and given.lower() not in WIDTHS:
            raise ValueError(f"expected column, page or a number of inches, not '{given}'")
        return WIDTHS.get(given.lower(), given) if isinstance(given, str) else given

    def under(self, nearer: "Look") -> "Look":
        changes = nearer.model_dump(exclude_unset=True) | {"labels": self.labels | nearer.labels}
        return self.model_copy(update=changes)


class Overlay(Settings):
    """One entry of `overlays`: a figure, tables and claims that compare several experiments."""

    name: Annotated[str, Field(pattern=r"^\w[\w+-]{0,79}$")]
    """The overlay's name. Its files are called `overlay-<name>`."""
    experiments: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """The names of the experiments to compare. The tables give ratios to the first one."""
    metric: str | None = None
    """The metric to compare. By default it is the first of `relative_error`, `l2_uvp` and `mmd2`
    that all the experiments have."""
    where: Selection = {}
    """The rows of the metrics to draw, selected as by a claim's `where`."""
    claims: list[Claim] = []
    """Claims about these experiments. Their `where` and `over` may use the column `experiment`."""
    figures: Look = Look()
    """Settings that override the study's `figures` for this overlay."""
