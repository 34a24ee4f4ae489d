"""The settings of claims, figures and overlays, and the columns that they refer to."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from iclops.common.settings import Positive, Settings, as_list, distinct, refuse

KEY_COLUMNS = (
    "method",
    "shift",
    "group",
    "train_tasks",
    "train_prompt_length",
    "test_prompt_length",
)
METRIC_COLUMNS = ("seed", *KEY_COLUMNS, "metric", "norm", "value", "stderr")
TRAINING_METRICS = ("training_loss", "converged", "kept_step")
"""Every kind of experiment reports these."""
SHARES = (
    "c2st",
    "class_fidelity",
    "label_accuracy",
    "converged",
    "unconverged",
    "coverage",
    "warned",
)
"""The metrics that lie between 0 and 1."""

Selection = dict[str, Annotated[tuple[bool | int | float | str, ...], BeforeValidator(as_list)]]


WIDTHS = {"column": 3.25, "page": 6.5}
"""In inches."""


class Condition(Settings):
    """One entry of a claim's `also`. Each seed gives one number, and these give an interval."""

    metric: str
    """The metric that tests it."""
    where: Selection = {}
    """Values, or lists of them, for columns of the metrics. `*` in text matches anything. Unless
    named, `method` is `transformer`, `shift` is `none`, `group` is `all` and `horizon` is 1."""
    over: Selection = {}
    """Divide each row by its partner: the row of the same seed that has these values instead. If it
    has several partners, the least is taken."""
    statistic: Literal["value", "geometric_mean", "slope", "r2", "argmin"] = "value"
    """The worst selected value, or their geometric mean; or, against a column, the log-log slope,
    the R² of a fit by a/√n + b/n + c, or where the metric is least."""
    against: str | None = None
    """That column, or the metric `covariance_distance`."""
    near: float | None = None
    """Expect this, within `tolerance`."""
    tolerance: Positive = 0.25
    """Half the width of the band around `near`."""
    at_most: float | None = None
    """Or expect at most this."""
    at_least: float | None = None
    """Or expect at least this."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if [self.near, self.at_most, self.at_least].count(None) != 2:
            refuse(("near", "give exactly one of near, at_most and at_least"))
        if (self.against is None) != (self.statistic in ("value", "geometric_mean")):
            refuse(("against", "goes with the statistics slope, r2 and argmin, and only those"))
        return self


class Claim(Condition):
    """One entry of `claims`. It has the keys of a [condition](#condition), and these."""

    claim: str
    """The statement, in words."""
    also: Annotated[tuple[Condition, ...], BeforeValidator(as_list)] = ()
    """Further conditions. The claim holds only if they all do."""
    item: str = ""
    """Where the statement is made, if not in the experiment's `item`."""
    paper: str | None = None
    """The paper that makes it, if not the experiment's `paper`."""

    @property
    def conditions(self) -> list[Condition]:
        return [self, *self.also]


class Look(Settings):
    """`figures`, of the study, an experiment or an overlay. The nearer one's keys win."""

    width: Annotated[float, Field(ge=2, le=20)] | None = None
    """`column` (3.25 inches), `page` (6.5) or a number of inches. By default a figure of one panel
    is a column wide, and any other a page."""
    panel_height: Annotated[float, Field(ge=0.8, le=10)] | None = None
    """The height of a row of panels, in inches. By default it follows from their width."""
    font_size: Annotated[float, Field(ge=5, le=20)] = 8
    """The size of all type, in points."""
    labels: dict[str, str] = {}
    """Your own words for methods, metrics, columns, shifts, models and experiments, in figures and
    tables."""
    methods: Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)] = ()
    """The methods that figures and tables compare, in this order. By default all."""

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
    """One entry of `overlays`: a figure, tables and claims across experiments."""

    name: Annotated[str, Field(pattern=r"^\w[\w+-]{0,79}$")]
    """Its files are called `overlay-<name>`."""
    experiments: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """Their names. The others are set against the first."""
    metric: str | None = None
    """By default the first of `relative_error`, `l2_uvp` and `mmd2` that they all have."""
    where: Selection = {}
    """The rows to draw, as in a claim."""
    claims: list[Claim] = []
    """Claims in whose `where` and `over` the column `experiment` may stand."""
    figures: Look = Look()
    """Changes to the study's `figures`."""
