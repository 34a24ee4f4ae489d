"""The settings of an autoencoder."""

from typing import Annotated

from pydantic import Field

from iclops.common.settings import Count, NonNegative, Positive, Settings
from iclops.training.settings import OptimiserName, ValidationShare

Width = Annotated[int, Field(ge=1, le=4096)]


class AutoencoderSettings(Settings):
    """`tasks.autoencoder`: convolutional for images, PointNet-like for point clouds."""

    channels: tuple[Width, Width, Width] | None = None
    """Widths of the encoder's three stages. By default [8, 16, 32] for images and [32, 64, 128]
    for point clouds. The paper has [64, 128, 256]."""
    ssim: NonNegative | None = None
    """Weight of 1 − SSIM beside the squared error. By default 0.25 for `fashion-mnist`, else 0."""
    steps: Count = 2000
    """Training steps."""
    epochs: Count | None = None
    """Passes over the training split. Replaces `steps`."""
    batch: Annotated[int, Field(ge=2, le=65536)] | None = None
    """Samples in a step. By default 64 images or 32 point clouds."""
    rate: Positive = 3e-3
    """Peak learning rate."""
    optimiser: OptimiserName = "adam"
    """`adam` or [`muon`](training.md#optimisers)."""
    validation: ValidationShare = 0
    """The share of the training samples that is set aside to [choose the best
    weights](training.md#validation)."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The experiment's seeds share one autoencoder, so that their scores share one latent space."""
