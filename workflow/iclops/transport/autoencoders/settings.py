"""The settings of an autoencoder."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from iclops.core.settings import Count, NonNegative, Positive, Settings
from iclops.training.settings import OptimiserName, ValidationShare

Width = Annotated[int, Field(ge=1, le=4096)]


def usual_channels(shape: Sequence[int]) -> tuple[int, int, int]:
    """For samples of this shape. An image has three axes, and a cloud two."""
    return (8, 16, 32) if len(shape) == 3 else (32, 64, 128)


class AutoencoderSettings(Settings):
    """The `tasks.autoencoder` of a data set, which turns each sample into a short vector.

    The autoencoder is convolutional for images, and like PointNet for point clouds.
    """

    channels: tuple[Width, Width, Width] | None = None
    """The widths of the encoder's three stages. The default is [8, 16, 32] for images and [32, 64,
    128] for point clouds. The transport paper uses [64, 128, 256]."""
    ssim: NonNegative | None = None
    """The weight of 1 − SSIM (structural similarity), which is added to the squared error in the
    loss. The default is 0.25 for `fashion-mnist`, and otherwise 0."""
    steps: Count = 2000
    """The number of training steps."""
    epochs: Count | None = None
    """The number of passes over the training samples. It takes the place of `steps`."""
    batch: Annotated[int, Field(ge=2, le=65536)] | None = None
    """The number of samples in a step. The default is 64 images or 32 point clouds."""
    rate: Positive = 3e-3
    """The peak learning rate."""
    optimiser: OptimiserName = "adam"
    """The optimiser: `adam` or [`muon`](training.md)."""
    validation: ValidationShare = 0
    """The share of the training samples that is set aside to [choose the best
    weights](training.md)."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The autoencoder's own random seed. All seeds of the experiment share one autoencoder, so that
    they are scored in the same latent space."""
