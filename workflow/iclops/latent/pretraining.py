"""Pretrain an autoencoder, and restore one from its weights."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from iclops.common.scores import Fit
from iclops.common.weights import Arrays
from iclops.latent.losses import chamfer, ssim
from iclops.latent.networks import Autoencoder, build
from iclops.latent.settings import AutoencoderSettings
from iclops.training.loop import Session, optimise
from iclops.training.networks import load_state, seeded, state_of


def pretrain(
    samples: np.ndarray, latent_dim: int, settings: AutoencoderSettings, session: Session
) -> Fit:
    """Fit the weights and the latent scaling to `samples`, and to nothing else."""
    images = samples.ndim == 4
    network = seeded(lambda: build(samples.shape[1:], latent_dim, settings.channels), settings.seed)
    # Into the range of the decoder's last layer: [0, 1] for images, [−1, 1] for clouds.
    low = float(samples.min()) if images else 0.0
    network.sample_offset.fill_(low)
    network.sample_scale.fill_(max(float(samples.max()) - low, low - float(samples.min())) or 1.0)
    network.to(session.device)
    data = torch.tensor(samples, device=session.device)
    batch = settings.batch or (64 if images else 32)

    def loss(rng: np.random.Generator) -> Tensor:
        picks = rng.choice(len(data), batch, replace=len(data) < batch)
        truth = network.prepare(data[torch.tensor(picks, device=data.device)])
        decoded = network(truth)
        if not images:
            return chamfer(decoded, truth)
        error = (decoded - truth).square().mean()
        return error + settings.ssim * (1 - ssim(decoded, truth)) if settings.ssim else error

    steps = -(-settings.epochs * len(data) // batch) if settings.epochs else settings.steps
    fit = optimise(network, loss, steps, settings.rate, settings.seed, session)
    latents = network.encode(samples[:: -(-len(samples) // 10_000)])
    network.centre[:] = torch.tensor(latents.mean(axis=0))
    network.scale[:] = torch.tensor(latents.std(axis=0)).clamp_min(1e-8)
    return replace(fit, weights=state_of(network))


def restore(weights: Arrays, shape: list[int], channels: list[int] | None) -> Autoencoder:
    widths = tuple(channels) if channels else None
    return load_state(build(tuple(shape), len(weights["centre"]), widths), weights)
