"""Score models and baselines on the very same prompts."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from iclops.core.own_code import own_attribute, own_object
from iclops.core.scores import Estimate, Score, mean_of, own_answer
from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.transport import measures as metrics
from iclops.transport.classical import (
    AffineMap,
    Map,
    NotConverged,
    entropic_map,
    nearest_neighbour_map,
)
from iclops.transport.tasks import Pools, Source
from iclops.transport.trials import Trial, Trials

SMOOTHINGS = (1.0, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005)
_SOURCE_POINTS = 1024
_TUNING_TRIALS = 10
_SAMPLE_TRIALS = 8  # of a synthetic family; every trial of a class is scored
_CLASSIFIER_TRIALS = 2
_FARTHEST = 1e12  # times a trial's greatest value; beyond it, distances overflow in float32
_WORST = {"c2st": 1.0, "class_fidelity": 0.0, "label_accuracy": 0.0}
"""What points that have diverged score. Any other metric is infinite."""


@dataclass(frozen=True)
class Method:
    name: str
    generate: Callable[[Trial], np.ndarray]
    is_map: bool = True
    model: int | None = None
    quadratic_penalty: float | None = None
    """λ, for a linear map that was trained on the quadratic loss."""


def on_prompt(function: Map) -> Callable[[Trial], np.ndarray]:
    return lambda trial: function(trial.source.copy(), trial.target.copy(), trial.query.copy())


def own_baseline(name: str, sources: Units, targets: Units) -> Method:
    """A user's `file.py:function`, which works in these units."""
    function = own_object(name)

    def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
        return own_answer(name, function, (source, target, query), query.shape)

    return Method(own_attribute(name), on_prompt(in_units(moved, sources, targets)))


def in_units(function: Map, sources: Units, targets: Units) -> Map:
    """The map of a function that works on standard values."""

    def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
        return targets.restore(
            function(sources.standard(source), targets.standard(target), sources.standard(query))
        )

    return moved


def baseline(name: str, source: Source, pools: Pools, tuning: Trials, length: int) -> Method:
    """A built-in baseline. `pools` and `tuning` hold training tasks only."""
    points = source.sample(stream(tuning.seed, "known source"), max(length, _SOURCE_POINTS))
    if name == "gaussian_plugin":
        return Method(name, lambda trial: AffineMap.plug_in(source, trial.target)(trial.query))
    if name == "no_prompt":
        average = AffineMap.average(source, pools)
        return Method(name, lambda trial: average(trial.query))
    if name == "entropic":
        trials = islice(tuning.draw(length, _TUNING_TRIALS), _TUNING_TRIALS)
        smoothing = tuned_smoothing(list(trials), points)
        return Method(name, lambda t: entropic_map(points, t.target, t.query, smoothing))
    if name == "nearest_neighbour":
        return Method(name, lambda trial: nearest_neighbour_map(points, trial.target, trial.query))
    if name == "resample":
        rng = stream(tuning.seed, "resample", length)
        return Method(name, lambda t: t.target[rng.integers(length, size=len(t.query))], False)
    return Method("floor", lambda trial: trial.ideal, False)


def tuned_smoothing(trials: list[Trial], points: np.ndarray | None = None) -> float:
    """The entropic map's best ε: for the map's error where that is known, else for MMD²."""

    def error(trial: Trial, smoothing: float) -> float:
        source = trial.source if points is None else points
        moved = entropic_map(source, trial.target, trial.query, smoothing)
        if trial.truth is not None:
            return float(np.mean((moved - trial.truth) ** 2))
        return metrics.discrepancies(moved, trial.reference)["mmd2"]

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


def evaluate(
    methods: list[Method],
    trials: Iterable[Trial],
    length: int,
    classify: Callable[[np.ndarray], np.ndarray] | None = None,
    timing: bool = False,
) -> list[Score]:
    """A score for each method, metric and class, and their mean over the classes."""
    values: dict[tuple[int, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    unconverged: dict[int, list[float]] = defaultdict(list)
    for trial in trials:
        # A sweep's untrained models are often one and the same, and their points are scored once.
        of_samples: dict[bytes, dict[str, float]] = {}
        for index, method in enumerate(methods):
            started = time.perf_counter()
            generated, converged = _generated(method, trial)
            unconverged[index].append(float(not converged))
            measured = {"seconds": time.perf_counter() - started} if timing else {}
            has_diverged = not np.abs(generated).max() <= _FARTHEST * _reach(trial)
            if has_diverged:  # the queries stand in, to tell which metrics this trial has
                generated = trial.query
            found = _map_scores(method, trial, generated) if method.is_map else {}
            if (points := generated.tobytes()) not in of_samples:
                of_samples[points] = _sample_scores(trial, generated, classify)
            for metric, value in (found | of_samples[points]).items():
                measured[metric] = _WORST.get(metric, np.inf) if has_diverged else value
            for metric, value in measured.items():
                values[index, metric][trial.group].append(value)
    scores = [
        Score(methods[index].name, "unconverged", length, mean_of(flags))
        for index, flags in unconverged.items()
        if any(flags)
    ]
    for (index, metric), by_group in values.items():
        groups = {group: mean_of(samples) for group, samples in by_group.items()}
        groups["all"] = _mean_over_groups(list(groups.values()))
        name, model = methods[index].name, methods[index].model
        scores += [Score(name, metric, length, value, g, model) for g, value in groups.items()]
    return scores


def _generated(method: Method, trial: Trial) -> tuple[np.ndarray, bool]:
    """The method's points, and whether it converged."""
    try:
        points, converged = np.asarray(method.generate(trial), dtype=np.float64), True
    except NotConverged as stopped:
        points, converged = stopped.moved, False
    return points, converged


def _reach(trial: Trial) -> float:
    return float(max(np.abs(trial.query).max(), np.abs(trial.reference).max()))


def _map_scores(method: Method, trial: Trial, moved: np.ndarray) -> dict[str, float]:
    scores = {"transport_cost": float(((moved - trial.query) ** 2).sum(axis=1).mean())}
    if trial.label_accuracy:
        scores["label_accuracy"] = trial.label_accuracy(moved)
    if trial.truth is None:
        return scores
    error = float(((moved - trial.truth) ** 2).sum(axis=1).mean())
    scores |= {"map_error": error, "l2_uvp": 100 * error / trial.truth.var(axis=0).sum()}
    if method.quadratic_penalty is not None:
        ours, true = (np.linalg.lstsq(trial.query, points)[0] for points in (moved, trial.truth))
        scores["excess_loss"] = metrics.excess_loss(ours, true.T @ true, method.quadratic_penalty)
    return scores


def _sample_scores(
    trial: Trial, generated: np.ndarray, classify: Callable[[np.ndarray], np.ndarray] | None
) -> dict[str, float]:
    if trial.group == "all" and trial.number >= _SAMPLE_TRIALS:
        return {}
    scores = metrics.discrepancies(generated, trial.reference)
    if trial.number < _CLASSIFIER_TRIALS:
        scores["c2st"] = metrics.c2st(generated, trial.reference, stream(trial.number, "c2st"))
        scores["novelty"] = metrics.novelty(generated, trial.reference, trial.target)
        if classify:
            scores["class_fidelity"] = float(np.mean(classify(generated) == trial.group))
    return scores


def _mean_over_groups(groups: list[Estimate]) -> Estimate:
    errors = [group.stderr for group in groups if group.stderr is not None]
    stderr = float(np.linalg.norm(errors)) / len(groups) if errors else None
    mean = float(np.mean([group.value for group in groups]))
    return Estimate(mean, stderr if np.isfinite(mean) else None)
