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
from iclops.systems.reduction import Basis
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


def run(
    job: Job, scoring: Scoring, tests: Tests, training: list[int], excess: tuple[str, ...]
) -> None:
    """`training` has each model's number of training tasks."""
    trained = tests.families[0]._in_basis(job.inputs.get("basis"))
    covariates, split, seed = tests.shifts[0][2], trained.scored_on, tests.seed
    problem = Problem(trained, covariates, seed)
    basis = _basis(trained)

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
            test = SystemTests(tasks, law, scoring.lengths, seed, split, shift == "none")
            family = tests.families[index] if index else trained
            if isinstance(trained, Pde) and trained.space.basis != "sine":
                test = _on_mesh(test, tests, trained, family, shifted, basis)
            if any(other != shifted for _, _, other in tests.shifts):
                test.known.append(_covariance_distance(problem.whitening, law))
            if isinstance(family, Elliptic) and family.advects:
                numbers = family.cell_peclet(next(in_blocks(tests.draws(family), _PECLET_TASKS)))
                test.known.append(Score("cell_peclet", None, greatest_of(numbers)))
            if test.is_in_domain and (distinct := trained.distinct_training_tasks()):
                test.known.append(Score("distinct_tasks", None, Estimate(distinct, 0.0)))
            if test.is_in_domain and isinstance(trained, Pde):
                _write_example(job, test, trained, tests.draws(trained), training_set(0))
                _add_finer_solutions(test, tests, trained, covariates)
            yield shift, test
        if tests.pool:
            seen = problem.pool(tests.pool)[np.arange(tests.count) % tests.pool]
            yield "pool", SystemTests(seen, problem.whitening, scoring.lengths, seed, split, False)

    evaluate(job, scoring, training_set, test_sets(), trained.norm)


def _covariance_distance(trained: Whitening, tested: Whitening) -> Score:
    difference = trained.root @ trained.root.T - tested.root @ tested.root.T
    distance = float(np.abs(np.linalg.eigvalsh(difference)).max())
    return Score("covariance_distance", None, Estimate(distance, 0.0))


def _basis(tasks: Systems) -> Basis | None:
    if isinstance(tasks, Pde) and tasks.built.modes is not None:
        return Basis(tasks.built.modes, tasks.typical_system)
    return None


def _on_mesh(
    test: SystemTests,
    tests: Tests,
    trained: Pde,
    family: Systems,
    covariates: Covariates,
    basis: Basis | None,
) -> SystemTests:
    """Elements are a basis of the whole mesh, and for Gaussian loads the quick test is exact."""
    assert isinstance(family, Pde)
    measured = tests.sensors, tests.noise
    test.mesh_tasks = MeshTasks(trained, family, covariates, tests.draws(family), basis, *measured)
    if not (basis or trained.boundary_data or tests.sensors) and covariates._is_gaussian:
        return test
    whole = MeshTests(**vars(test))
    if basis and test.is_in_domain:
        whole.known.append(whole.basis_error())
    return whole


def _add_finer_solutions(test: SystemTests, tests: Tests, pde: Pde, covariates: Covariates) -> None:
    if refinements := tests.reference_refinements:
        assert isinstance(pde, Elliptic)
        test.reference = Reference(pde, covariates, tests.draws(pde), refinements)
        test.known.append(test.reference.discretisation_error())


def _write_example(
    job: Job, test: SystemTests, pde: Pde, draws: Arrays, first: TrainingSet
) -> None:
    predictors = {
        "prediction": first.stored_predictor("model"),
        "no_prompt": Solving(first.mean),
    }
    # A learned prior's answer to a long prompt is exact, and would show nothing.
    is_prior = first.model.description["model"]["architecture"] == "learned_prior"
    length = (min if is_prior and not (test.mesh_tasks and test.mesh_tasks.sensors) else max)(
        test.lengths
    )
    example, title = worked_example(pde, draws, predictors, test, length)
    write_arrays(job.out, prefixed("example", example))
    write_titles(job.out, [title])
