"""Choose a classical map's one setting on other tasks of the training family."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from iclops.transport.classical import NotConverged, entropic_map
from iclops.transport.pairs.tasks import GroupPairs, KnownPairs
from iclops.transport.trials import Pairs, Trial

SMOOTHINGS = (1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005)
_TUNING_PAIRS = 12

Estimator = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]
"""(source, target, query, setting) → moved query."""


def tuned_smoothing(trials: list[Trial]) -> float:
    return _best_setting(entropic_map, SMOOTHINGS, trials, relative=False)


def _best_setting(
    estimator: Estimator, candidates: tuple[float, ...], trials: list[Trial], relative: bool
) -> float:
    """By the map's error where that is known, or else by MMD².

    The candidates go from the smoothest map to the sharpest. A `relative` error is divided by its
    target's variance.
    """
    from iclops.transport.measures import discrepancy  # slow to import, and planning needs none

    def error(trial: Trial, setting: float) -> float:
        moved = estimator(trial.source, trial.target, trial.query, setting)
        if (truth := trial.truth) is None:
            return discrepancy(moved, trial.reference)
        return float(np.mean((moved - truth) ** 2) / (truth.var(axis=0).mean() if relative else 1))

    errors: dict[float, float] = {}
    for candidate in candidates:
        try:
            errors[candidate] = sum(error(trial, candidate) for trial in trials)
        except NotConverged:
            break
        # Clearly past the best, and Sinkhorn takes ever longer as ε falls.
        if errors[candidate] > (least := min(errors.values())) + 0.05 * abs(least):
            break
    return min(errors, key=errors.__getitem__, default=candidates[0])


def tuned_on_pairs(
    estimator: Estimator, candidates: tuple[float, ...], tuning: Pairs
) -> Callable[[Trial], np.ndarray]:
    """The estimator, with a setting for each prompt length and dimension."""

    @cache
    def setting(dim: int | None, length: int) -> float:
        trials = _tuning_trials(tuning, dim, length)
        return _best_setting(estimator, candidates, trials, relative=True)

    def answer(trial: Trial) -> np.ndarray:
        # Random pairs are tuned in the nearest power of two. Others have just one dimension.
        dim = 2 ** round(np.log2(trial.query.shape[1])) if isinstance(tuning, KnownPairs) else None
        return estimator(trial.source, trial.target, trial.query, setting(dim, trial.length))

    return answer


def _tuning_trials(pairs: Pairs, dim: int | None, length: int) -> list[Trial]:
    if isinstance(pairs, KnownPairs):
        draw = pairs.pair
        pairs = replace(pairs, pair=lambda rng, _: draw(rng, dim))
    if not isinstance(pairs, GroupPairs):
        return list(pairs.draw(length, _TUNING_PAIRS))
    # Here the count is of the prompts for each pair of groups.
    trials = list(pairs.draw(length, -(-_TUNING_PAIRS // len(pairs.chosen))))
    return [trials[place * len(trials) // _TUNING_PAIRS] for place in range(_TUNING_PAIRS)]
