"""Judge a claim by a rule that can fail.

A condition `holds` if its 95% limits lie within the expected range, `differs` if they lie wholly
outside it, and is `inconclusive` otherwise. It is `undefined` if its statistic does not exist, or
if it rests on a fit that stalled. A claim is judged for the untrained model too, and for any solver
that the model contains. It is uninformative if it holds there.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iclops.report.glossary import METHODS, SHARES, SOLVERS
from iclops.report.numbers import measurement, number, typeset
from iclops.report.pairing import TEST_SET, ratios
from iclops.report.selection import NoRows, of_whole_seeds, required, select, with_metric
from iclops.report.settings import Claim, Condition
from iclops.report.statistics import interval, pseudo_values, scaling_fit, slope
from iclops.report.wording import condition_in_words

WORST_FIRST = ("differs", "undefined", "inconclusive", "holds")
_NOT_OF_MODELS = "group", "test_prompt_length", "horizon", "metric", "value", "stderr", TEST_SET


class Undefined(Exception):
    """Says why a statistic does not exist."""


class Expectation(NamedTuple):
    value: float
    least: float
    most: float
    rule: str


@dataclass(frozen=True)
class Judgement:
    verdict: str
    measured: float = nan
    low: float = nan
    high: float = nan
    seeds: int = 0
    remarks: list[str] = field(default_factory=list)
    failing_shifts: list[str] = field(default_factory=list)


def judge(claim: Claim, metrics: pd.DataFrame) -> dict[str, Any]:
    asker = f"the claim '{claim.claim}'"
    main, *others = outcomes = [_judged(each, metrics, asker) for each in claim.conditions]
    remarks = list(main.remarks)
    for condition, outcome in zip(claim.also, others, strict=True):
        found = measurement(outcome.measured, outcome.low, outcome.high)
        remarks.append(
            f"It also needs {condition_in_words(condition)} to be "
            f"{typeset(_expectation(condition).rule)}: {found}, {outcome.verdict}."
        )
        remarks += outcome.remarks
    # An untrained model that would repeat the last frame is not scored.
    name = "untrained" if (metrics.method == "untrained").any() else "last_frame"
    untrained, expected = _in_its_place(name, claim, metrics, asker), _expectation(claim)
    untrained_verdict = _worst(each.verdict for each in untrained) if untrained else None
    controls = [untrained_verdict]
    for name in (name for name in SOLVERS if name not in claim.over.get("method", ())):
        if alone := _in_its_place(name, claim, metrics, asker):
            controls.append(verdict := _worst(each.verdict for each in alone))
            remarks.append(f"{METHODS[name]}: {number(alone[0].measured)}, {verdict}.")
    return {
        "claim": claim.claim,
        "item": claim.item,
        "paper": claim.paper,
        "expected": expected.value,
        "measured": _stored(main.measured),
        "low": _stored(main.low),
        "high": _stored(main.high),
        "verdict": _worst(each.verdict for each in outcomes),
        "main_verdict": main.verdict,
        "rule": expected.rule,
        "seeds": main.seeds,
        "untrained_measured": _stored(untrained[0].measured) if untrained else None,
        "untrained_verdict": untrained_verdict,
        "uninformative": "holds" in controls,
        "failing_shifts": "; ".join(main.failing_shifts),
        "remark": " ".join(dict.fromkeys(remarks)),
    }


def _stored(value: float) -> float | None:
    return None if np.isnan(value) else value


def _worst(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=WORST_FIRST.index)


def _in_its_place(name: str, claim: Claim, metrics: pd.DataFrame, asker: str) -> list[Judgement]:
    """The outcomes with this method in the trained model's place, if it was scored."""
    before = metrics[metrics.method == name]
    # A metric that the untrained model lacks, such as the tasks' diversity, stays as it is.
    replaced = (metrics.method == "transformer") & metrics.metric.isin(before.metric)
    sides = [(c.metric, w) for c in claim.conditions for w in (c.where, c.where | c.over)]
    if not any(len(select(metrics[replaced], metric, **where)) for metric, where in sides):
        return []
    stand_in = before.assign(method="transformer")
    # The trained model on prompts of its own choice has no untrained counterpart.
    replaced |= metrics.method.str.startswith("transformer+") | (metrics.metric == "stalled")
    swapped = pd.concat([metrics[~replaced], stand_in], ignore_index=True)
    outcomes = []
    for condition in claim.conditions:
        try:
            outcome = _judged(condition, swapped, asker)
        except NoRows:
            return []
        # Against itself it has a ratio of exactly 1, which beats no bound of 1.
        is_tie = outcome.low == outcome.high == 1 and 1 in (condition.at_most, condition.at_least)
        is_tie &= name in condition.over.get("method", ()) or "model" in condition.over
        outcomes.append(replace(outcome, verdict="differs") if is_tie else outcome)
    return outcomes


def _judged(condition: Condition, metrics: pd.DataFrame, asker: str) -> Judgement:
    if (along := condition.against) in ("horizon", "step"):
        condition = condition.model_copy(update={"where": {along: ("*",)} | condition.where})
    if condition.over:
        rows, remarks = ratios(metrics, condition.metric, condition.where, condition.over, asker)
    else:
        rows, remarks = required(metrics, condition.metric, condition.where, asker), []
    rows = of_whole_seeds(rows)
    if condition.against and condition.against not in metrics:
        rows = with_metric(rows, metrics, condition.against, asker)
    outcome, by_shift = _outcome(condition, rows), _by_shift(condition, rows)
    if stalled := ", ".join(map(str, _stalled_seeds(condition, metrics))):
        remark = f"A fit did not converge (seed {stalled}), so there is no verdict."
        return replace(outcome, verdict="undefined", remarks=[remark])
    return replace(
        outcome,
        # A curve is the mean over the shifts, which could hide one that fails.
        verdict=_worst([outcome.verdict, *by_shift]) if condition.against else outcome.verdict,
        remarks=[*remarks, *outcome.remarks, *_about_shifts(by_shift)],
        failing_shifts=by_shift.get("differs", []),
    )


def _stalled_seeds(condition: Condition, metrics: pd.DataFrame) -> list[int]:
    """Of the models on either side of a condition."""
    stalled = metrics[metrics.metric == "stalled"]
    if stalled.empty or condition.metric == "converged":
        return []
    sides = [select(metrics, condition.metric, **condition.where | o) for o in ({}, condition.over)]
    settings = [c for c in metrics if c not in _NOT_OF_MODELS and not c.startswith("shift")]
    return sorted(set(pd.concat(sides).merge(stalled, on=settings).seed))


def _by_shift(condition: Condition, rows: pd.DataFrame) -> dict[str, list[str]]:
    """The shifts that get each verdict on their own, if there are several."""
    found: dict[str, list[str]] = {}
    if rows["shift"].nunique() > 1 and condition.statistic != "geometric_mean":
        for shift, part in rows.groupby("shift", sort=False):
            if not condition.against or part[condition.against].nunique() > 1:
                found.setdefault(_outcome(condition, part).verdict, []).append(str(shift))
    return found


def _about_shifts(by_shift: dict[str, list[str]]) -> list[str]:
    openings = {"differs": "Fails", "inconclusive": "Inconclusive", "undefined": "Undefined"}
    return [f"{text} on {'; '.join(by_shift[v])}." for v, text in openings.items() if v in by_shift]


def _outcome(condition: Condition, rows: pd.DataFrame) -> Judgement:
    seeds = rows.seed.nunique()
    try:
        if seeds < 2:
            raise Undefined("An interval needs two seeds.")
        by_seed = np.array([_statistic(condition, part) for _, part in rows.groupby("seed")])
        if condition.statistic == "r2_of_mean":
            by_seed = _r2_of_mean(rows, condition.against)
    except Undefined as reason:
        return Judgement("undefined", seeds=seeds, remarks=[str(reason)])
    sides = 1 if condition.near is None else 2
    measured, low, high = interval(by_seed, _possible(condition, rows), sides)
    return Judgement(_verdict(low, high, _expectation(condition)), measured, low, high, seeds)


def _verdict(low: float, high: float, expected: Expectation) -> str:
    if expected.least <= low and high <= expected.most:
        return "holds"
    return "differs" if high < expected.least or low > expected.most else "inconclusive"


def _possible(condition: Condition, rows: pd.DataFrame) -> tuple[float, float]:
    """The range in which the true value must lie."""
    match condition.statistic:
        case "slope":
            return -inf, inf
        case "r2" | "r2_of_mean":
            return 0.0, 1.0
        case "argmin":
            return float(rows[condition.against].min()), float(rows[condition.against].max())
    return 0.0, 1.0 if condition.metric in SHARES and not condition.over else inf


def _statistic(condition: Condition, rows: pd.DataFrame) -> float:
    """The number that one seed gives."""
    if not np.isfinite(rows.value).all():
        raise Undefined("A value is missing or not finite.")
    if condition.statistic == "geometric_mean":
        if rows.value.min() <= 0:
            raise Undefined("A geometric mean needs positive values.")
        return float(np.exp(np.log(rows.value).mean()))
    if condition.against is None:
        if condition.near is not None:
            return rows.value.iloc[np.argmax(np.abs(rows.value - condition.near))]
        return rows.value.max() if condition.at_least is None else rows.value.min()
    curve = rows.groupby(condition.against).value.mean()
    if len(curve) < (needed := 4 if condition.statistic.startswith("r2") else 2):
        raise Undefined(f"{condition.against} takes too few values; {needed} are needed.")
    if not pd.api.types.is_numeric_dtype(curve.index):
        raise Undefined(f"{condition.against} is no column of numbers.")
    x, y = curve.index.to_numpy(float), curve.to_numpy()
    if condition.statistic == "argmin":
        return x[y.argmin()]
    if (x <= 0).any():
        raise Undefined(f"{condition.against} is not positive everywhere.")
    if condition.statistic.startswith("r2"):
        if not np.ptp(y):
            raise Undefined("A constant has no R².")
        return scaling_fit(x, y)[1]
    if (y <= 0).any():
        place = f"{condition.against} = {number(x[y.argmin()])}"
        raise Undefined(f"A slope needs positive values, and one is {number(y.min())} at {place}.")
    return slope(x, y)


def _r2_of_mean(rows: pd.DataFrame, against: str | None) -> np.ndarray:
    curves = rows.pivot_table("value", "seed", against)
    lengths = curves.columns.to_numpy(float)
    values = pseudo_values(lambda curve: scaling_fit(lengths, curve)[1], curves.to_numpy())
    if np.isnan(values).any():
        raise Undefined("The seeds have no mean curve that varies.")
    return values


def _expectation(condition: Condition) -> Expectation:
    if (near := condition.near) is not None:
        half = condition.tolerance
        return Expectation(near, near - half, near + half, f"{near:g} ± {half:g}")
    if (most := condition.at_most) is not None:
        return Expectation(most, -inf, most, f"≤ {most:g}")
    assert condition.at_least is not None
    return Expectation(condition.at_least, condition.at_least, inf, f"≥ {condition.at_least:g}")
