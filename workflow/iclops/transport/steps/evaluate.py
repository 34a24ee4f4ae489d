"""Score the models of one family and seed beside the baselines, and keep samples to draw."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from iclops.core.artefacts import write_arrays
from iclops.core.evaluation import Scoring, evaluate
from iclops.core.job import Job
from iclops.core.settings import Settings
from iclops.transport.examples import write_pairs, write_targets
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.family import AnyTargets
from iclops.transport.pairs.tasks import GroupPairs
from iclops.transport.test_set import TransportTests
from iclops.transport.training_set import TrainingSet
from iclops.transport.training_tasks import Extent


class Tests(Settings):
    shifts: list[tuple[str, AnyTargets, int]]
    """Each has a name, a family and a number of tasks. The first is the training family."""
    seed: int


def run(job: Job, scoring: Scoring, tests: Tests, training: list[Extent], gap: bool) -> None:
    @cache
    def training_set(model: int) -> TrainingSet:
        found = TrainingSet(training[model], tests.seed, job.inputs_of(model))
        found.measures_gap = gap
        return found

    first, longest = training_set(0), max(scoring.lengths)
    tasks = {
        shift: family.tasks(
            shift if shift == "held_out" else family.scored_on,
            tests.seed,
            first.given(job.inputs.get(f"tasks {place}")),
        )
        for place, (shift, family, _) in enumerate(tests.shifts)
    }

    def test_sets() -> Iterator[tuple[str, TransportTests]]:
        for shift, _, count in tests.shifts:
            units = first.source_units, first.units
            if isinstance(each := tasks[shift], GroupPairs):
                units = each.units, each.units
            yield shift, TransportTests(each, count, scoring.lengths, shift == "none", units)

    evaluate(job, scoring, training_set, test_sets())
    (write_targets if first.extent.one_source else write_pairs)(job.out, tasks, first, longest)
    published = [each.dim if isinstance(each, W2Benchmark) else 0 for _, each, _ in tests.shifts]
    write_arrays(job.out, {"example.benchmark_dimensions": np.array(published)})
