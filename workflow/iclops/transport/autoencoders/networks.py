"""The autoencoders of the transport paper's appendix E."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from iclops.core.units import Units
from iclops.training.networks import mixed_precision
from iclops.transport.autoencoders.settings import usual_channels

_BLOCK = 2**19  # values of the samples that are encoded or decoded at once


class Autoencoder(nn.Module):
    """Latents are standardised, and samples scaled, by numbers kept with the weights."""

    def __init__(
        self, shape: Sequence[int], latent_dim: int, channels: Sequence[int] | None
    ) -> None:
        super().__init__()
        self.shape, build = tuple(shape), _for_images if len(shape) == 3 else _for_clouds
        channels = channels or usual_channels(shape)
        self.encoder, self.decoder = build(self.shape, latent_dim, channels)
        self.units = Units()
        """Applied first, and in float64, to samples that float32 would not hold."""
        self._at_once = min(128, 1 + _BLOCK // int(np.prod(shape)))
        self.centre = nn.Buffer(torch.zeros(latent_dim))
        self.scale = nn.Buffer(torch.ones(latent_dim))
        self.sample_offset = nn.Buffer(torch.zeros(()))
        self.sample_scale = nn.Buffer(torch.ones(()))

    def prepare(self, samples: Tensor) -> Tensor:
        return (samples.float() - self.sample_offset) / self.sample_scale

    def forward(self, prepared: Tensor) -> Tensor:
        with mixed_precision(prepared.device):
            return self.decoder(self.encoder(prepared))

    @torch.inference_mode()
    def encode(self, samples: np.ndarray) -> np.ndarray:
        starts = range(0, len(samples), self._at_once)
        parts = (torch.tensor(self.units.standard(samples[s : s + self._at_once])) for s in starts)
        codes = [self.encoder(self.prepare(part.to(self.centre.device))) for part in parts]
        return ((torch.cat(codes) - self.centre) / self.scale).cpu().numpy()

    @torch.inference_mode()
    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Samples in the units of the training data."""
        codes = torch.tensor(latents, dtype=torch.float32) * self.scale + self.centre
        decoded = torch.cat([self.decoder(part) for part in codes.split(self._at_once)])
        return self.units.restore((decoded * self.sample_scale + self.sample_offset).numpy())


class _SinglePrecision(nn.Module):
    """In bfloat16 a sigmoid is exactly 1 from about 6 on, and its gradient there exactly 0."""

    def forward(self, values: Tensor) -> Tensor:
        return values.float()


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_normalised(nn.Conv2d(width, width, 3, padding=1, bias=False)),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


def _normalised(layer: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True)]


class _ImageEncoder(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2))


class _ImageDecoder(nn.Module):
    def __init__(self, shape: tuple[int, ...], latent_dim: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.height, self.width, colours = shape
        self.coarse = (-(-self.height // 4), -(-self.width // 4), channels[2])
        self.expand = nn.Sequential(nn.Linear(latent_dim, int(np.prod(self.coarse))), nn.ReLU())
        self.upsample = nn.Sequential(
            *_normalised(nn.ConvTranspose2d(channels[2], channels[1], 4, 2, 1, bias=False)),
            nn.ConvTranspose2d(channels[1], colours, 4, 2, 1),
            _SinglePrecision(),
            nn.Sigmoid(),
        )

    def forward(self, codes: Tensor) -> Tensor:
        images = self.upsample(self.expand(codes).unflatten(1, self.coarse).permute(0, 3, 1, 2))
        return images.permute(0, 2, 3, 1)[:, : self.height, : self.width]


def _for_images(
    shape: tuple[int, ...], latent_dim: int, channels: Sequence[int]
) -> tuple[nn.Module, nn.Module]:
    """A convolutional encoder and decoder, for the shape (height, width, colours)."""
    decoder = _ImageDecoder(shape, latent_dim, channels)
    stages: list[nn.Module] = []
    for before, width, stride in zip((shape[2], *channels), channels, (1, 2, 2), strict=False):
        convolution = nn.Conv2d(before, width, 3, stride, 1, bias=False)
        stages += [*_normalised(convolution), _Residual(width)]
    project = nn.Linear(int(np.prod(decoder.coarse)), latent_dim)
    return _ImageEncoder(*stages, nn.Flatten(), project), decoder


class _CloudEncoder(nn.Module):
    def __init__(self, dim: int, latent_dim: int, channels: Sequence[int]) -> None:
        super().__init__()
        stages: list[nn.Module] = []
        for before, width in zip((dim, *channels), channels, strict=False):
            stages += [nn.Linear(before, width, bias=False), nn.BatchNorm1d(width), nn.ReLU(True)]
        self.pointwise = nn.Sequential(*stages)
        top = channels[2]
        self.head = nn.Sequential(nn.Linear(top, top), nn.ReLU(), nn.Linear(top, latent_dim))

    def forward(self, clouds: Tensor) -> Tensor:
        features = self.pointwise(clouds.flatten(0, 1)).unflatten(0, clouds.shape[:2])
        # The gradient of `max` is the faster on a CPU. That of `amax` needs no indexing.
        return self.head(features.max(dim=1).values if features.is_cpu else features.amax(dim=1))


def _for_clouds(
    shape: tuple[int, ...], latent_dim: int, channels: Sequence[int]
) -> tuple[nn.Module, nn.Module]:
    """An encoder like PointNet and a decoder, for the shape (points, coordinates)."""
    encoder, top = _CloudEncoder(shape[1], latent_dim, channels), channels[2]
    return encoder, nn.Sequential(
        nn.Linear(latent_dim, 2 * top),
        nn.ReLU(),
        nn.Linear(2 * top, 4 * top),
        nn.ReLU(),
        nn.Linear(4 * top, shape[0] * shape[1]),
        _SinglePrecision(),
        nn.Tanh(),
        nn.Unflatten(1, shape),
    )
