"""Score the models of one family and seed beside the baselines, and keep samples to draw."""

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
        return TrainingSet(training[model], tests.seed, job.inputs_of(model), gap)

    first, longest = training_set(0), max(scoring.lengths)
    tasks, test_sets = {}, []
    for place, (shift, family, count) in enumerate(tests.shifts):
        split = shift if shift == "held_out" else family.scored_on
        given = first.given(job.inputs.get(f"tasks {place}"))
        tasks[shift] = own = family.tasks(split, tests.seed, given)
        units = first.source_units, first.units
        if isinstance(own, GroupPairs):
            units = own.units, own.units
        test_sets.append(
            (shift, TransportTests(own, count, scoring.lengths, shift == "none", units))
        )

    evaluate(job, scoring, training_set, test_sets)
    (write_targets if first.extent.one_source else write_pairs)(job.out, tasks, first, longest)
    published = [each.dim if isinstance(each, W2Benchmark) else 0 for _, each, _ in tests.shifts]
    write_arrays(job.out, {"example.benchmark_dimensions": np.array(published)})
