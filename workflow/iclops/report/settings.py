"""The settings of claims and overlays, and the columns that they refer to."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from iclops.common.settings import Positive, Settings, as_list, refuse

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

Selection = dict[str, Annotated[tuple[bool | int | float | str, ...], BeforeValidator(as_list)]]


class Claim(Settings):
    """One entry of `claims`. Each seed gives one number, and these give a 95% t interval."""

    claim: str
    """The statement, in words."""
    metric: str
    """The metric that tests it."""
    where: Selection = {}
    """Values, or lists of them, for columns of the metrics. `*` in text matches anything. Unless
    named, `method` is `transformer`, `shift` is `none` and `group` is `all`."""
    over: Selection = {}
    """Divide each row by the one that has these values instead. Of several, by the least."""
    statistic: Literal["value", "slope", "r2", "argmin"] = "value"
    """The worst selected value; or, against a column, the log-log slope, the R² of a fit by
    a/√n + b/n + c, or where the metric is least."""
    against: str | None = None
    """That column."""
    near: float | None = None
    """Expect this, within `tolerance`."""
    tolerance: Positive = 0.25
    """Half the width of the band around `near`."""
    at_most: float | None = None
    """Or expect at most this."""
    at_least: float | None = None
    """Or expect at least this."""
    item: str = ""
    """Where the statement is made, if not in the experiment's `item`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if [self.near, self.at_most, self.at_least].count(None) != 2:
            refuse(("near", "give exactly one of near, at_most and at_least"))
        if (self.against is None) != (self.statistic == "value"):
            refuse(("against", "goes with the statistics slope, r2 and argmin, and only those"))
        return self


class Overlay(Settings):
    """One entry of `overlays`: a metric against the test prompt length, across experiments."""

    name: Annotated[str, Field(pattern=r"^\w[\w+-]{0,79}$")]
    """The figure is `overlay-<name>`."""
    experiments: Annotated[tuple[str, ...], BeforeValidator(as_list), Field(min_length=1)]
    """Their names."""
    metric: str | None = None
    """By default the first of `relative_error`, `l2_uvp` and `mmd2` that they all have."""
    where: Selection = {}
    """The rows to draw, as in a claim."""
