"""Tell rows, images and point clouds apart, and bring each into the one layout that is used."""

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log

_MOST_COORDINATES = 9  # a position, a normal and a colour
_SCATTERED = 20


def sample_shape(shape: tuple[int, ...], kind: str | None) -> tuple[int, ...]:
    """The shape (height, width, colours) of an image, or (points, coordinates) of a cloud.

    `kind` is `images` or `clouds`, if the config says which the samples are.
    """
    return tuple(shape[axis] if axis is not None else 1 for axis in _axes(shape, kind))


def _axes(shape: tuple[int, ...], kind: str | None) -> list[int | None]:
    """A sample's axes in their new order. None is a new axis."""
    if len(shape) == 2 and (kind == "images" or (kind is None and shape[1] > 3)):
        return [0, 1, None]
    if len(shape) == 2 and kind == "clouds" and shape[0] <= _MOST_COORDINATES < shape[1]:
        return [1, 0]
    if len(shape) == 3 and shape[2] > 4 >= shape[0]:
        return [1, 2, 0]
    return list(range(len(shape)))


def laid_out(where: str, samples: np.ndarray, kind: str | None) -> np.ndarray:
    """Tables become float64, and images of bytes stay bytes. Other samples lose no digits."""
    shape = samples.shape[1:]
    allowed = {None: (1, 2, 3), "images": (2, 3), "clouds": (2,)}[kind]
    if len(shape) not in allowed or not samples.size:
        message = kind or "rows, images or point clouds"
        raise IclopsError(f"{where}: expected {message}, found an array of shape {samples.shape}")
    if kind is None and len(shape) == 2 and shape[1] > 3:
        _check_are_images(where, samples)
    order = [axis + 1 for axis in _axes(shape, kind) if axis is not None]
    samples = samples.transpose(0, *order).reshape(len(samples), *sample_shape(shape, kind))
    if samples.ndim == 2:
        return samples.astype(np.float64, copy=False)
    if samples.ndim == 3:
        _warn_if_scattered(where, samples)
    if samples.dtype == np.uint8:
        return samples
    return samples.astype(np.result_type(samples, np.float32), copy=False)


def _check_are_images(where: str, samples: np.ndarray) -> None:
    """Clouds with normals have the shape of narrow images, but their points are in no order."""
    short, long = sorted(samples.shape[1:])
    if short > _MOST_COORDINATES or long < 4 * short or samples.dtype == np.uint8:
        return
    some = np.moveaxis(samples[:100].astype(np.float64), 1 + np.argmax(samples.shape[1:]), 1)
    with np.errstate(all="ignore"):
        # Between random points, the mean squared step is twice the variance.
        in_no_order = np.mean(np.diff(some, axis=1) ** 2) > 1.5 * some.var(axis=1).mean()
    if in_no_order:
        raise IclopsError(
            f"{where}: samples of shape {samples.shape[1:]} could be grey images or clouds of "
            f"{long} points; set tasks.samples to `images` or `clouds`"
        )
    log.warning(
        "%s: the samples are taken as grey images; if not, set tasks.samples: clouds", where
    )


def _warn_if_scattered(where: str, clouds: np.ndarray) -> None:
    with np.errstate(all="ignore"):
        apart = clouds.mean(axis=1, dtype=np.float64).var(axis=0).sum()
        size = clouds.var(axis=1, dtype=np.float64).mean(axis=0).sum()
    if apart > _SCATTERED**2 * size:
        log.warning(
            "%s: the clouds lie far apart for their size, so the autoencoder will learn their "
            "places and not their shapes; centre each of them",
            where,
        )
