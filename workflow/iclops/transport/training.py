"""Train a transport model on cost / λ + MMD², the paper's equation 5 divided by λ."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from iclops.core.artefacts import MODEL
from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.weights import load_weights, prefixed, section
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import of_shape, seeded
from iclops.training.objective import Loss, Objective, Sampler
from iclops.training.session import session
from iclops.training.settings import training_count
from iclops.training.stacks import Member, optimise_together
from iclops.transport.data_files import read_columns
from iclops.transport.mmd import mmd2
from iclops.transport.settings import TransportTraining, derived_penalty
from iclops.transport.tasks import Pools, Source
from iclops.transport.training_tasks import TrainingTasks
from iclops.transport.transport_map import Architecture, TransportMap, without_anchors

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Samples of shape (tasks, points, dim), as the network sees them."""

    source: Tensor
    target: Tensor
    query: Tensor
    reference: Tensor
    """Other samples of the target, which the loss compares with."""
    prepared: tuple[Tensor, ...]
    """What the network's `prepare_on_cpu` made of the prompt's targets."""


def fit_to_one_source(model: Architecture, trainings: Sequence[TrainingTasks]) -> list[Fit]:
    """One fit for each of these trainings, whose batches and steps are alike."""
    pools = [each.standard_pools for each in trainings]
    first, run = trainings[0], session(trainings[0].job)
    if run.device == "cpu" and model.trains_in_stacks(first.source.dim, first.settings):
        members = []
        for training, own in zip(trainings, pools, strict=True):
            transport_map = _untrained(model, training.source, own, training.seed)
            sample = _sampler(transport_map, first.settings, training.source, own)
            members.append(Member(transport_map, sample, training.seed))
        losses = _task_losses(first.settings, first.source.dim)
        recipe = _recipe(first.settings, pools[0], first.seed)
        fits = optimise_together(members, losses, recipe, run)
    else:
        fits = [
            train(model, t.settings, t.source, own, t.seed, session(t.job), t.family._is_data_set)
            for t, own in zip(trainings, pools, strict=True)
        ]
    return list(map(_self_contained, fits, trainings, pools))


def _self_contained(fit: Fit, training: TrainingTasks, pools: Pools) -> Fit:
    """With all that the model's file needs, an autoencoder too."""
    family, source, inputs = training.family, training.source, training.job.inputs
    arrays = pools.units.arrays("target_units")
    about = {
        "train_tasks": len(pools),
        "source": source.name,
        "scale_columns": family.scale_columns,
        "columns": read_columns(inputs["tasks"]) if "tasks" in inputs else None,
        "source_columns": read_columns(inputs["source"]) if "source" in inputs else None,
    }
    if source.samples is not None:
        arrays |= training.source_units.arrays("source_units")
        if family.keep_source:
            arrays["source"] = source.samples
        else:
            about["source_digest"] = source.digest
            arrays["source_mean"], arrays["source_covariance"] = source.moments
            fit = replace(
                fit,
                start=without_anchors(fit.start),
                weights=without_anchors(fit.weights),
                snapshots={step: without_anchors(each) for step, each in fit.snapshots.items()},
            )
    if "autoencoder" in inputs:
        weights, description = load_weights(inputs["autoencoder"] / MODEL)
        arrays |= prefixed("autoencoder", section("weights", weights))
        about["autoencoder"] = description["layout"]
    return replace(fit, arrays=fit.arrays | arrays, about=about)


def train(
    model: Architecture,
    settings: TransportTraining,
    source: Source,
    pools: Pools,
    seed: int,
    run: Session,
    classes: bool = False,
) -> Fit:
    """`classes` says that the pools are the classes of a data set."""
    pools, validation = _split(pools, settings.validation, classes)
    transport_map = _untrained(model, source, pools, seed)
    sampler = partial(_sampler, transport_map, settings, source)
    losses = _task_losses(settings, source.dim)
    objective = Objective(sampler(pools), lambda network, batch: losses(network, batch).mean())
    if validation:
        # A class's few validation samples would repeat, and so be both prompt and reference.
        held_out = sampler(pools, references=validation) if classes else sampler(validation)
        objective = replace(objective, sample_validation=held_out)
    return optimise(transport_map, objective, _recipe(settings, pools, seed), run)


def _untrained(model: Architecture, source: Source, pools: Pools, seed: int) -> TransportMap:
    transport_map = seeded(lambda: TransportMap(model, source.dim), seed)
    if model.standardised:
        transport_map.standardise(source, pools, seed)
    return transport_map


def _recipe(settings: TransportTraining, pools: Pools, seed: int) -> Recipe:
    steps = settings.step_count(len(pools))
    return Recipe(steps, settings.rate, settings.optimiser, seed, snapshots=settings.snapshots)


def _task_losses(settings: TransportTraining, dim: int) -> Loss:
    penalty = settings.penalty or derived_penalty(dim)
    log.info("λ = %.4g", penalty)
    loss = _loss_by_moments if settings.loss == "quadratic" else _loss_by_mmd
    return partial(loss, penalty=penalty)


def _split(pools: Pools, share: float, classes: bool) -> tuple[Pools, Pools | None]:
    """Training and validation tasks. Classes are too few to spare one, so each gives samples."""
    if not share:
        return pools, None
    tasks = list(pools)
    if not classes:
        kept = training_count(len(tasks), share, "tasks")
        return Pools.of(tasks[:kept]), Pools.of(tasks[kept:])
    rng = stream(0, "validation samples")  # a class's samples may be in some order
    parts = [
        np.split(rng.permutation(task), [training_count(len(task), share, "samples")])
        for task in tasks
    ]
    return Pools.of([first for first, _ in parts]), Pools.of([second for _, second in parts])


def _sampler(
    transport_map: TransportMap,
    settings: TransportTraining,
    source: Source,
    pools: Pools,
    references: Pools | None = None,
) -> Sampler:
    """A task's prompt and its references are different samples of its pool, unless given apart."""
    pools = _in_standard_units(transport_map, pools)
    references = references and _in_standard_units(transport_map, references)
    prepare = getattr(transport_map.network, "prepare_on_cpu", None)
    # Copies, since the map's own move to its device.
    centre = transport_map.source_centre.numpy().copy()
    scale = transport_map.source_scale.numpy().copy()
    follows_prompt = bool(transport_map.follows_prompt)

    def sample(rng: np.random.Generator) -> Batch:
        length = int(rng.choice(settings.prompt_length.mix))
        tasks = rng.choice(len(pools), settings.batch, replace=len(pools) < settings.batch)
        compared = settings.references(length)
        if references:
            parts = pools.draw(rng, tasks, length), references.draw(rng, tasks, compared)
            targets = np.concatenate(parts, axis=1)
        elif settings.loss == "quadratic" and pools.is_shuffled:
            # Shuffling prompts this long would cost more than the step.
            targets = pools.windows(rng, tasks, length + compared)
        else:
            targets = pools.draw(rng, tasks, length + compared)
        # The quadratic loss has the source's moments in closed form.
        drawn = 0 if settings.loss == "quadratic" else length + settings.queries
        sources = (source.sample(rng, settings.batch, drawn).astype(np.float32) - centre) / scale
        prepared = prepare(torch.from_numpy(targets[:, :length])) if prepare else ()
        if follows_prompt:
            targets = targets - targets[:, :length].mean(axis=1, keepdims=True)
        sides = sources[:, :length], targets[:, :length], sources[:, length:], targets[:, length:]
        prompt_source, target, query, reference = map(torch.from_numpy, sides)
        return Batch(prompt_source, target, query, reference, prepared)

    return sample


def _in_standard_units(transport_map: TransportMap, pools: Pools) -> Pools:
    if transport_map.target_scale == 1 and not transport_map.target_centre.any():
        return replace(pools, samples=pools.samples.astype(np.float32, copy=False))
    samples = transport_map.from_target(torch.tensor(pools.samples, dtype=torch.float32))
    return replace(pools, samples=samples.numpy())


def _loss_by_mmd(transport_map: TransportMap, batch: Batch, penalty: float) -> Tensor:
    source, target, query, reference, prepared = batch
    moved = of_shape(query.shape, transport_map.network(source, target, query, *prepared))
    return (moved - query).square().sum(-1).mean(-1) / penalty + mmd2(moved, reference)


def _loss_by_moments(transport_map: TransportMap, batch: Batch, penalty: float) -> Tensor:
    """The network is linear in its queries, so it moves the identity to its own matrix."""
    source, target, _, reference, _ = batch
    identity = torch.eye(target.shape[-1], device=target.device).expand(len(target), -1, -1)
    matrix = transport_map.network(source, target, identity)
    return quadratic_loss(matrix, reference.mT @ reference / reference.shape[1], penalty)


def quadratic_loss(matrix: Tensor, covariance: Tensor, penalty: float) -> Tensor:
    """Equation 8, divided by λ, for the linear map x ↦ x · matrix of a standard Gaussian."""
    identity = torch.eye(matrix.shape[-1], device=matrix.device)
    mismatch = (matrix.mT @ matrix - covariance).square().sum((-2, -1))
    return (matrix - identity).square().sum((-2, -1)) / penalty + mismatch
