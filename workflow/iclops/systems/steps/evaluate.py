"""Score the models of one problem and seed, in and out of domain, beside the baselines."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from statistics import harmonic_mean

import numpy as np

from iclops.core.artefacts import (
    MODEL,
    read_array,
    write_arrays,
    write_scores,
    write_titles,
)
from iclops.core.errors import IclopsError
from iclops.core.job import Job
from iclops.core.own_code import own_attribute, own_object
from iclops.core.scores import Estimate, Score, greatest_of
from iclops.core.stored import STAGES
from iclops.core.streams import stream
from iclops.core.weights import prefixed
from iclops.pde.field import in_blocks
from iclops.systems import diversity
from iclops.systems import solvers as baselines
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.evaluation import Method, evaluate, excess_score
from iclops.systems.examples import coordinates, worked_example
from iclops.systems.families._pde import Pde
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.family import AnySystems
from iclops.systems.inverses import draw_operators, task_stream
from iclops.systems.one_layer.layer import OneLayer, Risk
from iclops.systems.one_layer.population import population_minimiser
from iclops.systems.prior.choosing import chosen_scores
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.steps.system_files import with_basis
from iclops.systems.trained.solver import TrainedSolver
from iclops.training.settings import training_count

log = logging.getLogger(__name__)

_TRAINING_TASKS = 256
"""The most that tune a ridge's penalty, or are certified as diverse."""
_PECLET_TASKS = 32


def run(
    job: Job,
    families: list[AnySystems],
    count: int,
    shifts: list[tuple[str, int, AnyCovariates]],
    lengths: tuple[int, ...],
    own_baselines: list[str],
    candidates: int | None,
    chosen_lengths: list[int],
    excess: bool,
    reference_refinements: int | None,
    seed: int,
) -> None:
    """Each shift has a name, the number of its family, and its covariates.

    The first family is the training one. Each has `count` test tasks.
    """
    tasks = with_basis(job, families[0])

    @lru_cache(1)
    def test_operators(index: int) -> np.ndarray:
        if "tasks" in job.inputs:
            return read_array(job.inputs["tasks"], f"operators.{index}")
        return draw_operators(families[index], tasks, count, seed, test=True)

    models = [TrainedSolver.open(folder / MODEL) for folder in job.numbered("model")]
    whitening = models[0].whitening
    methods = [
        Method(name, model.predictor(stage), index)
        for index, model in enumerate(models)
        for name, stage in STAGES.items()
    ]
    methods += [
        Method("oracle", OneLayer.oracle(whitening)),
        Method("least_squares", baselines.least_squares),
    ]
    means = _means(tasks, models, seed)
    methods += [Method("no_prompt", mean, owner) for owner, mean in means.items()]
    for own in own_baselines:
        name = own_attribute(own)
        methods.append(Method(name, baselines.on_samples(own, own_object(own), seed)))
    few = min(_TRAINING_TASKS, max(diversity.MATRICES_IF_LARGE, 2**24 // tasks.size**2))
    training_matrices = tasks.sample(stream(seed, "tasks"), few)

    scores: list[tuple[str, Score]] = []
    for shift, index, covariates in shifts:
        log.info("shift %s", shift)
        operators, law = test_operators(index), Whitening.of(tasks, covariates)
        needs_fits = law.noise or min(lengths) < tasks.size
        fits = _fits(means, training_matrices, law, seed) if needs_fits else []
        found = list(evaluate(methods + fits, operators, law, lengths, seed, tasks.scored_on))
        for method in methods:
            is_prior = method.name == "transformer" and isinstance(method.predict, PriorSolver)
            if is_prior and candidates:
                rng = stream(seed, f"{tasks.scored_on} candidates")
                chooser = replace(method, name="transformer+chosen_pairs")
                found += chosen_scores(chooser, operators, law, chosen_lengths, candidates, rng)
        if any(other != covariates for _, _, other in shifts):
            found.append(_covariance_distance(Whitening.of(tasks, shifts[0][2]), law))
        if isinstance(family := families[index], Elliptic) and family.advects:
            draws = family.draw(task_stream(family, seed, test=True), count)
            numbers = family.cell_peclet(next(in_blocks(draws, _PECLET_TASKS)))
            found.append(Score("transformer", "cell_peclet", None, greatest_of(numbers)))
        scores += [(shift, score) for score in found]

    operators = test_operators(0)
    distinct = tasks.distinct_training_tasks()
    found = list(_about_training(models, training_matrices, distinct))
    if distinct:
        found.append(Score("transformer", "distinct_tasks", None, Estimate(distinct, 0.0)))
    if excess:
        found += _excess(models, methods, operators)
    if isinstance(tasks, Pde):
        draws = tasks.draw(task_stream(tasks, seed, test=True), count)
        predictors = {"prediction": methods[0].predict}
        predictors["no_prompt"] = next(iter(means.values()))
        # A learned prior's answer to a long prompt is exact, and would show nothing.
        length = min(lengths) if isinstance(methods[0].predict, PriorSolver) else max(lengths)
        example, title = worked_example(tasks, draws, predictors, operators[:1], whitening, length)
        write_arrays(job.out, prefixed("example", example))
        write_arrays(job.out, prefixed("coordinates", coordinates(tasks.built)))
        write_titles(job.out, [title])
        if tasks.space.basis == "eigen":
            from iclops.systems.reduction import reduction_scores

            compared = [method for method in methods if method.name in (*STAGES, "no_prompt")]
            found += reduction_scores(
                compared, tasks, shifts[0][2], draws, operators, lengths, seed
            )
        if reference_refinements:
            from iclops.systems.reference import reference_scores

            assert isinstance(tasks, Elliptic)
            found += reference_scores(
                methods, tasks, shifts[0][2], draws, reference_refinements, lengths
            )
    write_scores(job.out, scores + [("none", score) for score in found], tasks.norm)


def _means(
    tasks: AnySystems, models: list[TrainedSolver], seed: int
) -> dict[int | None, baselines.Fixed]:
    """`no_prompt` for each model, or under None for all if they share their training tasks."""
    counts = [model.description["train_tasks"] for model in models]
    means = {count: baselines.no_prompt(tasks, count, seed) for count in set(counts)}
    if len(means) == 1:
        return {None: means[counts[0]]}
    return {index: means[count] for index, count in enumerate(counts)}


def _fits(
    means: dict[int | None, baselines.Fixed], matrices: np.ndarray, law: Whitening, seed: int
) -> list[Method]:
    """The baselines for prompts that least squares cannot solve: short ones and noisy ones."""
    tuning = np.linalg.inv(matrices.astype(np.float64))
    fits = [Method("ridge", baselines.tuned_ridge(tuning, law, seed))] if law.noise else []
    for owner, mean in means.items():
        least_norm = mean.corrected_by(baselines.least_squares)
        ridge = mean.corrected_by(baselines.tuned_ridge(tuning - mean.operator, law, seed))
        fits.append(Method("no_prompt+min_norm", least_norm, owner, below=law.dim))
        fits.append(Method("no_prompt+ridge", ridge, owner, np.inf if law.noise else law.dim))
    return fits


def _covariance_distance(trained: Whitening, tested: Whitening) -> Score:
    difference = trained.root @ trained.root.T - tested.root @ tested.root.T
    distance = float(np.abs(np.linalg.eigvalsh(difference)).max())
    return Score("transformer", "covariance_distance", None, Estimate(distance, 0.0))


def _about_training(
    models: list[TrainedSolver], matrices: np.ndarray, distinct: int | None
) -> Iterator[Score]:
    @cache
    def certificate(count: int) -> dict[str, float]:
        try:
            found = diversity.certify(matrices[:count])
        except IclopsError as error:
            log.warning("%s", error)
            return {}
        gap = "diversity_gap_bound" if found.gap_is_bound else "diversity_gap"
        return {"centraliser_dimension": found.centraliser_dimension, gap: found.gap}

    for index, model in enumerate(models):
        count = model.description["train_tasks"]
        if share := model.description["train"].get("validation"):
            count = training_count(min(count, distinct or count), share)
        trained = certificate(min(diversity.MATRICES, count)) | model.description.get("facts", {})
        facts = {"transformer": trained, "untrained": {}}
        for name, stage in STAGES.items():
            network = getattr(model.predictor(stage), "network", None)
            diagnostics: dict[str, float] = getattr(network, "diagnostics", dict)()
            for metric, value in (facts[name] | diagnostics).items():
                yield Score(name, metric, None, Estimate(float(value), 0.0), model=index)


def _excess(
    models: list[TrainedSolver], methods: list[Method], operators: np.ndarray
) -> Iterator[Score]:
    whitening = models[0].whitening

    @cache
    def least(length: int) -> Risk:
        return population_minimiser(operators, whitening, length).risk(operators, whitening)

    for method in methods:
        if method.model is not None and isinstance(method.predict, OneLayer):
            lengths = models[method.model].description["train"]["prompt_length"]["mix"]
            length = round(harmonic_mean(lengths))  # the risk is affine in 1/n
            yield excess_score(method, least(length), operators, whitening, length)
