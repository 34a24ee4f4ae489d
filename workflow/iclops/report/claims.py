"""Judge a claim by a rule that can fail.

It `holds` if its 95% interval lies within the expected range, `differs` if the interval lies
wholly outside it, and is `inconclusive` otherwise.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from iclops.common.errors import IclopsError
from iclops.report.selection import required
from iclops.report.settings import Claim


def judge(claim: Claim, metrics: pd.DataFrame) -> dict[str, Any]:
    asker = f"the claim '{claim.claim}'"
    rows = required(metrics, claim.metric, claim.where, asker)
    if claim.over:
        keys = [column for column in metrics if column not in {"value", "stderr", *claim.over}]
        others = required(metrics, claim.metric, claim.where | claim.over, asker)
        least = others.groupby(keys, dropna=False).value.min().rename("least")
        rows = rows.join(least, on=keys).assign(value=lambda joined: joined.value / joined.least)
    if claim.against and rows[claim.against].nunique() < (4 if claim.statistic == "r2" else 2):
        raise IclopsError(f"{asker}: {claim.against} takes too few values")
    with np.errstate(all="ignore"):
        by_seed = np.array([_statistic(claim, part) for _, part in rows.groupby("seed")])
    if not np.isfinite(by_seed).all():
        raise IclopsError(f"{asker}: its statistic is undefined, as for a slope of negative values")
    measured, low, high = interval(by_seed)
    expected, least, most, rule = _expectation(claim)
    return {
        "claim": claim.claim,
        "item": claim.item,
        "expected": expected,
        "measured": measured,
        "low": low,
        "high": high,
        "verdict": verdict(low, high, least, most),
        "rule": rule,
    }


def interval(values: np.ndarray) -> tuple[float, float, float]:
    """The mean, and its 95% Student interval."""
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean()), float(values.mean() - half), float(values.mean() + half)


def verdict(low: float, high: float, least: float, most: float) -> str:
    if least <= low and high <= most:
        return "holds"
    return "differs" if high < least or low > most else "inconclusive"


def slope(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.cov(np.log(x), np.log(y))[0, 1] / np.var(np.log(x), ddof=1))


def scaling_fit(lengths: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares fit by a/√n + b/n + c, the transport paper's law, and its R²."""
    design = np.column_stack([lengths**-0.5, 1 / lengths, np.ones(len(lengths))])
    fitted = design @ np.linalg.lstsq(design, values)[0]
    return fitted, float(1 - np.var(values - fitted) / np.var(values))


def _statistic(claim: Claim, rows: pd.DataFrame) -> float:
    if claim.against is None:
        if claim.near is not None:
            return rows.value.iloc[np.argmax(np.abs(rows.value - claim.near))]
        return (
            rows.value.max(skipna=False) if claim.at_least is None else rows.value.min(skipna=False)
        )
    curve = rows.groupby(claim.against).value.mean()
    x, y = curve.index.to_numpy(float), curve.to_numpy()
    if claim.statistic == "argmin":
        return x[y.argmin()]
    return slope(x, y) if claim.statistic == "slope" else scaling_fit(x, y)[1]


def _expectation(claim: Claim) -> tuple[float, float, float, str]:
    if claim.near is not None:
        band = claim.near - claim.tolerance, claim.near + claim.tolerance
        return claim.near, *band, f"{claim.near:g} ± {claim.tolerance:g}"
    if claim.at_most is not None:
        return claim.at_most, -np.inf, claim.at_most, f"≤ {claim.at_most:g}"
    assert claim.at_least is not None
    return claim.at_least, claim.at_least, np.inf, f"≥ {claim.at_least:g}"
