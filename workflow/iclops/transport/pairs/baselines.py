"""Classical maps between two samples. Unlike a one-sided model's, they are told nothing else."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.transport.classical import entropic_map, nearest_neighbour_map
from iclops.transport.evaluation import SMOOTHINGS, Method, best_setting, on_prompt
from iclops.transport.families.mixtures import Mixtures
from iclops.transport.measures import discrepancies
from iclops.transport.pairs.tasks import GroupPairs, KnownPairs, Pairs
from iclops.transport.trials import Trial

_RIDGES = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6)
_TUNING_TRIALS = 12

Estimator = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]
"""(source, target, query, setting) → moved query."""


def gaussian_map(
    source: np.ndarray, target: np.ndarray, query: np.ndarray, ridge: float
) -> np.ndarray:
    """POT's map between Gaussians. `ridge` times its mean variance is added to each covariance."""
    import ot

    start, end = (Units.of_table([side], by_column=False) for side in (source, target))
    matrix, shift = ot.gaussian.empirical_bures_wasserstein_mapping(
        start.standard(source), end.standard(target), reg=ridge
    )
    return end.restore(start.standard(query) @ matrix + shift)


_TUNED: dict[str, tuple[Estimator, tuple[float, ...]]] = {
    "gaussian_plugin": (gaussian_map, _RIDGES),
    "entropic": (entropic_map, SMOOTHINGS),
}


def baseline(name: str, training: Pairs, length: int, dimensions: set[int]) -> Method:
    """A built-in baseline, tuned on other pairs of the training family for these dimensions."""
    if name == "nearest_neighbour":
        return Method(name, on_prompt(nearest_neighbour_map))
    if name == "no_prompt":
        return Method(name, lambda trial: trial.query)
    if name == "resample":
        rng = stream(training.seed, "resample", length)
        return Method(name, lambda trial: rng.choice(trial.target, len(trial.query)), False)
    if name == "floor":
        return Method(name, lambda trial: trial.ideal, False)
    estimator, candidates = _TUNED[name]
    # Dimensions that get the same validation pairs share their tuning.
    nearest = {dim: _tuning_dimension(training, dim) for dim in dimensions}
    settings = {
        dim: best_setting(
            partial(_error, estimator, _validation(training, dim, length)), candidates
        )
        for dim in set(nearest.values())
    }
    return Method(
        name, lambda t: estimator(t.source, t.target, t.query, settings[nearest[t.query.shape[1]]])
    )


def _tuning_dimension(training: Pairs, dim: int) -> int | None:
    """The nearest power of two for `mixtures`. Any other family has just one dimension."""
    return 2 ** round(np.log2(dim)) if isinstance(training, KnownPairs) else None


def _validation(training: Pairs, dim: int | None, length: int) -> list[Trial]:
    pairs = replace(training, purpose="tuning")
    if isinstance(pairs, KnownPairs) and isinstance(pairs.family, Mixtures):
        pairs = replace(pairs, family=pairs.family.model_copy(update={"dim": dim}))
    if not isinstance(pairs, GroupPairs):
        return list(pairs.draw(length, _TUNING_TRIALS))
    # Here the count is of the prompts for each pair of groups.
    trials = list(pairs.draw(length, -(-_TUNING_TRIALS // len(pairs.chosen))))
    return [trials[place * len(trials) // _TUNING_TRIALS] for place in range(_TUNING_TRIALS)]


def _error(estimator: Estimator, trials: list[Trial], setting: float) -> float:
    """The map's relative error where the optimal map is known, and otherwise MMD²."""
    total = 0.0
    for trial in trials:
        moved = estimator(trial.source, trial.target, trial.query, setting)
        if trial.truth is None:
            total += discrepancies(moved, trial.reference)["mmd2"]
        else:
            total += np.mean((moved - trial.truth) ** 2) / trial.truth.var(axis=0).mean()
    return total
