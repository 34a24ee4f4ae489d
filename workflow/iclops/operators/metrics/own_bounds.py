"""How well a model knows the error of its own forecasts, and which of its parts made them."""

from functools import partial

import numpy as np

from iclops.core.metric import SHARE, Metric, Values
from iclops.operators.test_set import Forecast


def _coverage(forecast: Forecast) -> Values:
    if forecast.bound is None:
        return None
    errors, sizes = (
        np.linalg.norm(each.reshape(len(each), -1), axis=1)
        for each in (forecast.error, forecast.truth)
    )
    return (errors[sizes > 0] / sizes[sizes > 0] <= forecast.bound[sizes > 0]).astype(float)


def _chosen(part: str, forecast: Forecast) -> Values:
    is_first = forecast.horizon in (None, 1) and not forecast.channel
    return (
        (forecast.parts == part).astype(float) if is_first and forecast.parts is not None else None
    )


COVERAGE = Metric(
    "coverage",
    "The share of the forecasts whose relative error is within the model's own bound.",
    _coverage,
    label="Coverage of the 90% bound",
    range=SHARE,
    default=True,
)
ERROR_BOUND = Metric(
    "error_bound",
    "The mean of that bound on the relative error, where a bound over 1 counts as 1.",
    lambda forecast: None if forecast.bound is None else np.minimum(forecast.bound, 1),
    label="Mean 90% bound",
    default=True,
)
CHOSE_EQUATION, CHOSE_LINEAR, CHOSE_NETWORK = (
    Metric(
        f"chose_{part}",
        f"The share of the prompts that a forecaster continues by {way}.",
        partial(_chosen, part),
        label=f"Share continued by {way}",
        range=SHARE,
        default=True,
    )
    for part, way in (
        ("equation", "an equation"),
        ("linear", "the linear fit"),
        ("network", "the network"),
    )
)
