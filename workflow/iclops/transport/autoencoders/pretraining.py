"""Pretrain an autoencoder, and restore one from its weights."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from iclops.core.scores import Fit
from iclops.core.streams import stream
from iclops.core.units import Units
from iclops.core.weights import Arrays
from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import load_state, seeded, state_of
from iclops.training.objective import Objective
from iclops.training.settings import training_count
from iclops.transport.autoencoders.losses import chamfer, ssim
from iclops.transport.autoencoders.networks import Autoencoder
from iclops.transport.autoencoders.settings import AutoencoderSettings


def pretrain(
    samples: np.ndarray, latent_dim: int, settings: AutoencoderSettings, session: Session
) -> Fit:
    """Fit the weights and the latent scaling to `samples`, and to nothing else."""
    images, units = samples.ndim == 4, _units(samples)
    if samples.dtype != np.uint8 or units.changes:
        samples = units.standard(samples).astype(np.float32, copy=False)
    build = partial(Autoencoder, samples.shape[1:], latent_dim, settings.channels)
    network = seeded(build, settings.seed)
    # Into the range of the decoder's last layer: [0, 1] for images, [−1, 1] for clouds.
    low = float(samples.min()) if images else 0.0
    network.sample_offset.fill_(low)
    network.sample_scale.fill_(max(float(samples.max()) - low, low - float(samples.min())) or 1.0)
    batch = settings.batch or (64 if images else 32)
    order = stream(0, "validation samples").permutation(len(samples))  # they may be sorted by class
    kept = training_count(len(samples), settings.validation, "samples")
    training, validation = np.sort(order[:kept]), order[kept:]

    def sample(indices: np.ndarray, rng: np.random.Generator) -> tuple[Tensor]:
        return (torch.tensor(samples[rng.choice(indices, batch, replace=len(indices) < batch)]),)

    objective = Objective(
        partial(sample, training),
        partial(_image_loss, ssim_weight=settings.ssim) if images else _cloud_loss,
        partial(sample, validation) if settings.validation else None,
    )
    steps = -(-settings.epochs * len(training) // batch) if settings.epochs else settings.steps
    recipe = Recipe(steps, settings.rate, settings.optimiser, settings.seed)
    fit = optimise(network, objective, recipe, session)
    latents = network.encode(samples[:: -(-len(samples) // 10_000)])
    network.centre[:] = torch.tensor(latents.mean(axis=0))
    network.scale[:] = torch.tensor(latents.std(axis=0)).clamp_min(1e-8)
    return replace(fit, weights=state_of(network) | units.arrays("units"))


def _units(samples: np.ndarray) -> Units:
    if samples.ndim == 3:  # the decoder of clouds works about the origin
        return Units.for_single_precision(samples.reshape(-1, samples.shape[2]), farthest=5)
    if samples.dtype == np.uint8:
        return Units()
    return Units.for_single_precision(samples.reshape(-1, 1))


def _image_loss(network: Autoencoder, batch: tuple[Tensor], ssim_weight: float | None) -> Tensor:
    truth = network.prepare(*batch)
    decoded = network(truth)
    error = (decoded - truth).square().mean()
    return error + ssim_weight * (1 - ssim(decoded, truth)) if ssim_weight else error


def _cloud_loss(network: Autoencoder, batch: tuple[Tensor]) -> Tensor:
    truth = network.prepare(*batch)
    return chamfer(network(truth), truth)


def restore(weights: Arrays, shape: list[int], channels: list[int] | None) -> Autoencoder:
    network = Autoencoder(shape, len(weights["centre"]), channels)
    network.units = Units.stored("units", weights)
    return load_state(network, {k: v for k, v in weights.items() if not k.startswith("units.")})
