"""Score the models of one problem and seed, in and out of domain, beside the baselines."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from iclops.core.artefacts import read_array, write_arrays, write_titles
from iclops.core.evaluation import Scoring, evaluate
from iclops.core.job import Job
from iclops.core.scores import Estimate, Score, greatest_of
from iclops.core.settings import Settings
from iclops.core.weights import Arrays, prefixed
from iclops.pde.field import in_blocks
from iclops.systems.covariance import AnyCovariates, Covariates, Whitening
from iclops.systems.examples import worked_example
from iclops.systems.families._pde import Pde
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.family import AnySystems, Systems, task_stream
from iclops.systems.mesh_tests import MeshTasks, MeshTests
from iclops.systems.reference import Reference
from iclops.systems.test_set import Solving, SystemTests
from iclops.systems.training_set import Problem, TrainingSet

_PECLET_TASKS = 32


class Tests(Settings):
    families: list[AnySystems]
    """The first is the training one."""
    shifts: list[tuple[str, int, AnyCovariates]]
    """Each has a name, the number of its family, and its covariates."""
    count: int
    seed: int
    candidates: int | None
    reference_refinements: int | None
    sensors: int | None
    noise: float
    pool: int = 0
    """The number of training tasks, if those are scored too."""

    def draws(self, family: Pde) -> Arrays:
        """The random numbers of the family's test tasks."""
        return family.draw(task_stream(family.scored_on, self.seed), self.count)

    def on_mesh(self, trained: Systems, family: Systems, law: Covariates) -> MeshTasks | None:
        if isinstance(trained, Pde) and isinstance(family, Pde) and trained.space.basis != "sine":
            return MeshTasks(trained, family, law, self.draws(family), self.sensors, self.noise)
        return None


def run(
    job: Job, scoring: Scoring, tests: Tests, training: list[int], excess: tuple[str, ...]
) -> None:
    """`training` has each model's number of training tasks."""
    trained = tests.families[0]._in_basis(job.inputs.get("basis"))
    covariates, split, seed = tests.shifts[0][2], trained.scored_on, tests.seed
    problem = Problem(trained, covariates, seed)

    @lru_cache(1)
    def operators(index: int) -> np.ndarray:
        if "tasks" in job.inputs:
            return read_array(job.inputs["tasks"], f"operators.{index}")
        return tests.families[index].tasks(split, seed, tests.count, trained)

    def training_set(model: int) -> TrainingSet:
        inputs = job.inputs_of(model)
        return TrainingSet(problem, training[model], inputs, excess, tests.candidates)

    def test_sets() -> Iterator[tuple[str, SystemTests]]:
        for shift, index, shifted in tests.shifts:
            law = Whitening.of(trained, shifted)
            tasks = shifted.check_operators(operators(index))
            family = tests.families[index] if index else trained
            on_mesh = tests.on_mesh(trained, family, shifted)
            kind = MeshTests if on_mesh and not on_mesh.are_exact_in_basis else SystemTests
            test = kind(tasks, law, scoring.lengths, seed, split, shift == "none", on_mesh)
            if any(other != shifted for _, _, other in tests.shifts):
                test.known.append(_covariance_distance(problem.whitening, law))
            if isinstance(family, Elliptic) and family.advects:
                numbers = family.cell_peclet(next(in_blocks(tests.draws(family), _PECLET_TASKS)))
                test.known.append(Score("cell_peclet", None, greatest_of(numbers)))
            if test.is_in_domain and (distinct := trained.distinct_training_tasks()):
                test.known.append(Score("distinct_tasks", None, Estimate(distinct, 0.0)))
            if test.is_in_domain and isinstance(trained, Pde):
                _write_example(job, test, trained, tests.draws(trained), training_set(0))
                if finer := tests.reference_refinements:
                    test.reference = Reference(trained, covariates, tests.draws(trained), finer)
                    test.known.append(test.reference.discretisation_error())
            yield shift, test
        if tests.pool:
            seen = problem.pool(tests.pool)[np.arange(tests.count) % tests.pool]
            yield "pool", SystemTests(seen, problem.whitening, scoring.lengths, seed, split, False)

    evaluate(job, scoring, training_set, test_sets(), trained.norm)


def _covariance_distance(trained: Whitening, tested: Whitening) -> Score:
    difference = trained.root @ trained.root.T - tested.root @ tested.root.T
    distance = float(np.abs(np.linalg.eigvalsh(difference)).max())
    return Score("covariance_distance", None, Estimate(distance, 0.0))


def _write_example(
    job: Job, test: SystemTests, pde: Pde, draws: Arrays, first: TrainingSet
) -> None:
    predictors = {"prediction": first.stored_predictor("model"), "no_prompt": Solving(first.mean)}
    # A learned prior's answer to a long prompt is exact, and would show nothing.
    is_exact = first.model.has_bounds and not (test.mesh_tasks and test.mesh_tasks.sensors)
    length = min(test.lengths) if is_exact else max(test.lengths)
    example, title = worked_example(pde, draws, predictors, test, length)
    write_arrays(job.out, prefixed("example", example))
    write_titles(job.out, [title])
