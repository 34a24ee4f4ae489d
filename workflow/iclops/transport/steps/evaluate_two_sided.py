"""Score the two-sided models of one family and seed beside the baselines, and keep some pairs."""

import logging
from itertools import islice

import numpy as np

from iclops.core.artefacts import MODEL, write_arrays, write_scores, write_titles
from iclops.core.job import Job
from iclops.core.own_code import is_own
from iclops.core.scores import Score
from iclops.core.stored import STAGES
from iclops.core.units import Units
from iclops.core.weights import Arrays, prefixed
from iclops.transport.data_files import write_columns
from iclops.transport.evaluation import Method, evaluate, on_prompt, own_baseline
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.family import AnyTargets
from iclops.transport.pairs.baselines import baseline
from iclops.transport.pairs.tasks import GroupPairs, Pairs
from iclops.transport.steps.pair_files import open_pairs
from iclops.transport.trained.two_sided import TwoSidedTransporter
from iclops.transport.trials import Trial

log = logging.getLogger(__name__)

_DRAWN_PAIRS = 4
_SHARES = np.linspace(0.02, 0.98, 49)  # the quantiles by which two columns are compared


def run(
    job: Job,
    families: list[tuple[str, AnyTargets]],
    lengths: tuple[int, ...],
    counts: list[int],
    baselines: list[str],
    timing: bool,
    seed: int,
) -> None:
    """`families` starts with the training family, and `counts` has the test tasks of each."""
    models = [TwoSidedTransporter.open(folder / MODEL) for folder in job.numbered("model")]
    tests = {
        shift: open_pairs(family, job.inputs.get(f"tasks {place}"), seed)
        for place, (shift, family) in enumerate(families)
    }
    methods = [
        Method(name, on_prompt(model.map_function(stage)), model=index)
        for index, model in enumerate(models)
        for name, stage in STAGES.items()
    ]
    dimensions = {
        trial.query.shape[1]
        for pairs, count in zip(tests.values(), counts, strict=True)
        for trial in pairs.draw(2, count)
    }
    scores: list[tuple[str, Score]] = []
    for length in lengths:
        log.info("tuning the baselines for prompts of %d", length)
        built_in = [name for name in baselines if not is_own(name)]
        classical = [baseline(name, tests["none"], length, dimensions) for name in built_in]
        for (shift, pairs), count in zip(tests.items(), counts, strict=True):
            log.info("prompts of %d, shift %s", length, shift)
            own = [_own_baseline(name, pairs) for name in baselines if is_own(name)]
            trials = pairs.draw(length, count)
            found = evaluate(methods + classical + own, trials, length, timing=timing)
            scores += [(shift, score) for score in found]
    write_scores(job.out, scores, "l2")
    _write_examples(job, tests, methods[0], max(lengths))
    published = [family.dim if isinstance(family, W2Benchmark) else 0 for _, family in families]
    write_arrays(job.out, {"example.benchmark_dimensions": np.array(published)})


def _units(pairs: Pairs) -> Units:
    return pairs.units if isinstance(pairs, GroupPairs) else Units()


def _own_baseline(name: str, pairs: Pairs) -> Method:
    """A user's function gets the values of their table, and not the standard ones."""
    users = _units(pairs).inverse
    return own_baseline(name, users, users)


def _write_examples(job: Job, tests: dict[str, Pairs], method: Method, length: int) -> None:
    """A few pairs to draw: of the shifts if there are any, and else of the training family."""
    shifts = list(tests)[1:] or ["none"]
    drawn = [
        (shift, trial)
        for shift in shifts[:: -(-len(shifts) // _DRAWN_PAIRS)]
        for trial in islice(tests[shift].draw(length, _DRAWN_PAIRS), _DRAWN_PAIRS)
    ]
    # Every shift gets a panel before any gets a second.
    shown = [each for start in range(_DRAWN_PAIRS) for each in drawn[start::_DRAWN_PAIRS]]
    titles, columns = [], []
    for place, (shift, trial) in enumerate(shown[:_DRAWN_PAIRS]):
        points, names = _in_two_columns(tests[shift], trial, method.generate(trial))
        write_arrays(job.out, prefixed(f"example.{place}", points))
        name = shift if shift != "none" else f"Test pair {trial.number + 1}"
        titles.append(name if trial.group == "all" else trial.group)
        columns += names
    write_titles(job.out, titles)
    write_columns(job.out, columns)


def _in_two_columns(pairs: Pairs, trial: Trial, moved: np.ndarray) -> tuple[Arrays, list[str]]:
    """The points in the two columns in which the two sides differ most, and the columns' names."""
    dim = moved.shape[1]
    names = pairs.rows.columns if isinstance(pairs, GroupPairs) else None
    names = names or [f"Column {column + 1}" for column in range(dim)]
    start, end = (np.quantile(side, _SHARES, axis=0) for side in (trial.query, trial.reference))
    chosen = np.sort(np.argsort(-np.abs(end - start).mean(axis=0))[:2])
    points = {"source": trial.query, "target": trial.reference, "moved": moved}
    restored = {side: _units(pairs).restore(values)[:, chosen] for side, values in points.items()}
    return restored, [names[chosen[0]], names[chosen[-1]]]
