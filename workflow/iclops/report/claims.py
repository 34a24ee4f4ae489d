"""Judge a claim by a rule that can fail.

A condition `holds` if its 95% limits lie within the expected range, `differs` if they lie wholly
outside it, and is `inconclusive` otherwise. It is `undefined` if its statistic does not exist. A
claim is judged for the untrained model too, and is uninformative if it holds there.
"""

from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any

import numpy as np
import pandas as pd

from iclops.report.numbers import measurement, number, typeset
from iclops.report.pairing import ratios
from iclops.report.selection import NoRows, required, select
from iclops.report.settings import Claim, Condition
from iclops.report.statistics import interval, scaling_fit, slope
from iclops.report.wording import condition_in_words

_WORST_FIRST = ("differs", "undefined", "inconclusive", "holds")
_SHARES = ("c2st", "class_fidelity", "converged", "unconverged")


class Undefined(Exception):
    """Says why a statistic does not exist."""


@dataclass(frozen=True)
class Outcome:
    verdict: str
    measured: float = nan
    low: float = nan
    high: float = nan
    seeds: int = 0
    remarks: list[str] = field(default_factory=list)


def judge(claim: Claim, metrics: pd.DataFrame) -> dict[str, Any]:
    asker = f"the claim '{claim.claim}'"
    selected = [_rows(condition, metrics, asker) for condition in claim.conditions]
    main, *others = outcomes = list(map(_judged, claim.conditions, (r for r, _ in selected)))
    by_shift = _by_shift(claim, selected[0][0])
    remarks = [*selected[0][1], *main.remarks, *_about_shifts(by_shift)]
    for condition, outcome, (rows, more) in zip(claim.also, others, selected[1:], strict=True):
        found = measurement(outcome.measured, outcome.low, outcome.high)
        remarks.append(
            f"It also needs {condition_in_words(condition)} to be "
            f"{typeset(_expectation(condition)[3])}: {found}, {outcome.verdict}."
        )
        remarks += [*more, *outcome.remarks, *_about_shifts(_by_shift(condition, rows))]
    untrained = _untrained(claim, metrics, asker)
    expected, _, _, rule = _expectation(claim)
    return {
        "claim": claim.claim,
        "item": claim.item,
        "paper": claim.paper,
        "expected": expected,
        "measured": _stored(main.measured),
        "low": _stored(main.low),
        "high": _stored(main.high),
        "verdict": _worst(outcomes),
        "rule": rule,
        "seeds": main.seeds,
        "untrained_measured": _stored(untrained[0].measured) if untrained else None,
        "untrained_verdict": _worst(untrained) if untrained else None,
        "uninformative": bool(untrained) and _worst(untrained) == "holds",
        "failing_shifts": "; ".join(by_shift.get("differs", [])),
        "remark": " ".join(dict.fromkeys(remarks)),
    }


def _stored(value: float) -> float | None:
    return None if np.isnan(value) else value


def _worst(outcomes: list[Outcome]) -> str:
    return min((outcome.verdict for outcome in outcomes), key=_WORST_FIRST.index)


def _untrained(claim: Claim, metrics: pd.DataFrame, asker: str) -> list[Outcome]:
    """The outcomes with the untrained model in the trained one's place, if it has one."""
    before = metrics[metrics.method == "untrained"]
    # A metric that the untrained model lacks, such as the tasks' diversity, stays as it is.
    replaced = (metrics.method == "transformer") & metrics.metric.isin(before.metric)
    sides = [(c.metric, w) for c in claim.conditions for w in (c.where, c.where | c.over)]
    if not any(len(select(metrics[replaced], metric, **where)) for metric, where in sides):
        return []
    stand_in = before.assign(method="transformer")
    swapped = pd.concat([metrics[~replaced], stand_in], ignore_index=True)
    outcomes = []
    for condition in claim.conditions:
        try:
            outcome = _judged(condition, _rows(condition, swapped, asker)[0])
        except NoRows:
            return []
        # Against itself it has a ratio of exactly 1, which beats no bound of 1.
        is_tie = outcome.low == outcome.high == 1 and 1 in (condition.at_most, condition.at_least)
        is_tie &= "untrained" in condition.over.get("method", ())
        outcomes.append(replace(outcome, verdict="differs") if is_tie else outcome)
    return outcomes


def _rows(
    condition: Condition, metrics: pd.DataFrame, asker: str
) -> tuple[pd.DataFrame, list[str]]:
    """The rows that a condition is about, and what there is to say of their pairing."""
    if condition.over:
        rows, remarks = ratios(metrics, condition.metric, condition.where, condition.over, asker)
    else:
        rows, remarks = required(metrics, condition.metric, condition.where, asker), []
    if condition.against and condition.against not in metrics:  # it is a metric
        keys = list(metrics.columns.difference(["method", "metric", "value", "stderr"]))
        values = required(metrics, condition.against, {"shift": "*"}, asker)
        values = values[keys].assign(**{condition.against: values.value})
        rows = rows.merge(values, how="left", on=keys)
    return rows, remarks


def _judged(condition: Condition, rows: pd.DataFrame) -> Outcome:
    """A curve is the mean over the shifts, which could hide one that fails."""
    outcome = _outcome(condition, rows)
    verdicts = [outcome.verdict, *(_by_shift(condition, rows) if condition.against else [])]
    return replace(outcome, verdict=min(verdicts, key=_WORST_FIRST.index))


def _by_shift(condition: Condition, rows: pd.DataFrame) -> dict[str, list[str]]:
    """The shifts that get each verdict on their own, if there are several."""
    found: dict[str, list[str]] = {}
    if rows["shift"].nunique() > 1:
        for shift, part in rows.groupby("shift", sort=False):
            if not condition.against or part[condition.against].nunique() > 1:
                found.setdefault(_outcome(condition, part).verdict, []).append(str(shift))
    return found


def _about_shifts(by_shift: dict[str, list[str]]) -> list[str]:
    openings = {"differs": "Fails", "inconclusive": "Inconclusive", "undefined": "Undefined"}
    return [f"{text} on {'; '.join(by_shift[v])}." for v, text in openings.items() if v in by_shift]


def _outcome(condition: Condition, rows: pd.DataFrame) -> Outcome:
    seeds = rows.seed.nunique()
    try:
        if seeds < 2:
            raise Undefined("An interval needs two seeds.")
        by_seed = np.array([_statistic(condition, part) for _, part in rows.groupby("seed")])
    except Undefined as reason:
        return Outcome("undefined", seeds=seeds, remarks=[str(reason)])
    measured, low, high = interval(by_seed, sides=1 if condition.near is None else 2)
    lowest, highest = _possible(condition, rows)
    # An unbiased estimate of an error may be negative, and then lies within its own interval.
    low, high = max(low, min(lowest, measured)), min(high, max(highest, measured))
    _, least, most, _ = _expectation(condition)
    return Outcome(verdict(low, high, least, most), measured, low, high, seeds)


def verdict(low: float, high: float, least: float, most: float) -> str:
    if least <= low and high <= most:
        return "holds"
    return "differs" if high < least or low > most else "inconclusive"


def _possible(condition: Condition, rows: pd.DataFrame) -> tuple[float, float]:
    """The range in which the true value must lie."""
    match condition.statistic:
        case "slope":
            return -inf, inf
        case "r2":
            return 0.0, 1.0
        case "argmin":
            return float(rows[condition.against].min()), float(rows[condition.against].max())
    return 0.0, 1.0 if condition.metric in _SHARES and not condition.over else inf


def _statistic(condition: Condition, rows: pd.DataFrame) -> float:
    """The number that one seed gives."""
    if not np.isfinite(rows.value).all():
        raise Undefined("A value is missing or not finite.")
    if condition.against is None:
        if condition.near is not None:
            return rows.value.iloc[np.argmax(np.abs(rows.value - condition.near))]
        return rows.value.max() if condition.at_least is None else rows.value.min()
    curve = rows.groupby(condition.against).value.mean()
    if len(curve) < (needed := 4 if condition.statistic == "r2" else 2):
        raise Undefined(f"{condition.against} takes too few values; {needed} are needed.")
    if not pd.api.types.is_numeric_dtype(curve.index):
        raise Undefined(f"{condition.against} is no column of numbers.")
    x, y = curve.index.to_numpy(float), curve.to_numpy()
    if condition.statistic == "argmin":
        return x[y.argmin()]
    if (x <= 0).any():
        raise Undefined(f"{condition.against} is not positive everywhere.")
    if condition.statistic == "r2":
        if not np.ptp(y):
            raise Undefined("A constant has no R².")
        return scaling_fit(x, y)[1]
    if (y <= 0).any():
        place = f"{condition.against} = {number(x[y.argmin()])}"
        raise Undefined(f"A slope needs positive values, and one is {number(y.min())} at {place}.")
    return slope(x, y)


def _expectation(condition: Condition) -> tuple[float, float, float, str]:
    """The expected value, the least and the greatest that agree with it, and the rule as text."""
    if condition.near is not None:
        band = condition.near - condition.tolerance, condition.near + condition.tolerance
        return condition.near, *band, f"{condition.near:g} ± {condition.tolerance:g}"
    if condition.at_most is not None:
        return condition.at_most, -inf, condition.at_most, f"≤ {condition.at_most:g}"
    assert condition.at_least is not None
    return condition.at_least, condition.at_least, inf, f"≥ {condition.at_least:g}"
