"""The statistics that claims and figures share."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit


def interval(
    values: np.ndarray, possible: tuple[float, float], sides: int = 2
) -> tuple[float, float, float]:
    """The mean, and Student's 95% limits: of one interval, or with `sides=1` each on its own.

    They are cut to the range that is `possible`, but never past the mean: an unbiased estimate of
    an error may be negative.
    """
    count, mean = len(values), float(values.mean())
    half = float(stdtrit(count - 1, 1 - 0.05 / sides) * values.std(ddof=1) / np.sqrt(count))
    lowest, highest = min(possible[0], mean), max(possible[1], mean)
    return mean, max(mean - half, lowest), min(mean + half, highest)


def pseudo_values(statistic: Callable[[np.ndarray], float], samples: np.ndarray) -> np.ndarray:
    """The jackknife's, for a statistic of the samples' mean. They are centred on that statistic.

    Their standard error is the jackknife's, so `interval` applies to them as to any values.
    """
    count, total = len(samples), samples.sum(axis=0)
    without = np.array([statistic((total - sample) / (count - 1)) for sample in samples])
    return statistic(total / count) + (count - 1) * (without.mean() - without)


def slope(x: np.ndarray, y: np.ndarray) -> float:
    """The slope of the least-squares line through log y against log x."""
    return float(np.cov(np.log(x), np.log(y))[0, 1] / np.var(np.log(x), ddof=1))


def scaling_fit(lengths: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """The least-squares fit by a/√n + b/n + c, the transport paper's law, and its R²."""
    design = np.column_stack([lengths**-0.5, 1 / lengths, np.ones(len(lengths))])
    fitted = design @ np.linalg.lstsq(design, values)[0]
    return fitted, float(1 - np.var(values - fitted) / np.var(values)) if np.ptp(values) else np.nan
