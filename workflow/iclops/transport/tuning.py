"""Choose a classical map's one setting on other tasks of the training family."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from iclops.transport.classical import NotConverged, entropic_map
from iclops.transport.pairs.tasks import GroupPairs, KnownPairs
from iclops.transport.trials import Pairs, Trial

SMOOTHINGS = (1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005)
_TUNING_PAIRS = 12

Estimator = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]
"""(source, target, query, setting) → moved query."""


def tuned_smoothing(trials: list[Trial], points: np.ndarray | None = None) -> float:
    """The entropic map's best ε: for the map's error where that is known, else for MMD²."""

    def error(trial: Trial, smoothing: float) -> float:
        source = trial.source if points is None else points
        moved = entropic_map(source, trial.target, trial.query, smoothing)
        if trial.truth is not None:
            return float(np.mean((moved - trial.truth) ** 2))
        return _mmd2(moved, trial)

    return best_setting(lambda smoothing: sum(error(t, smoothing) for t in trials), SMOOTHINGS)


def best_setting(error: Callable[[float], float], candidates: tuple[float, ...]) -> float:
    """The candidate with the least error. They go from the smoothest map to the sharpest."""
    errors: dict[float, float] = {}
    for candidate in candidates:
        try:
            errors[candidate] = error(candidate)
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
        return best_setting(partial(_error, estimator, trials), candidates)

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


def _error(estimator: Estimator, trials: list[Trial], setting: float) -> float:
    """The map's relative error where the optimal map is known, and otherwise MMD²."""
    total = 0.0
    for trial in trials:
        moved = estimator(trial.source, trial.target, trial.query, setting)
        if trial.truth is None:
            total += _mmd2(moved, trial)
        else:
            total += np.mean((moved - trial.truth) ** 2) / trial.truth.var(axis=0).mean()
    return total


def _mmd2(moved: np.ndarray, trial: Trial) -> float:
    from iclops.transport.measures import discrepancy  # slow to import, and planning needs none

    return discrepancy(moved, trial.reference)
