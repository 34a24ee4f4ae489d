"""Dynamic mode decomposition of one prompt: a linear map from each frame to the next."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from iclops.core.extras import needing

_RANKS = (5, 4, 3, 2, 12)  # the last is for long prompts
_GROWTH = 3  # the most that a mode may grow over a forecast


def dmd(
    frames: np.ndarray, steps: int, start: np.ndarray | None = None, periodic: bool = True
) -> np.ndarray:
    """The next frames after these, of shape (count, channels, grid…), or after `start`.

    The variants are PyDMD's exact DMD at several ranks, and on a periodic grid the circulant DMD of
    Baddoo et al. It takes the one that best forecasts the last frame from the others. Only the
    circulant one carries over to a new start.
    """
    frames, variants = frames.astype(np.float64), list[Callable]([_circulant] * periodic)
    if start is None or not periodic:
        # A new start has parts along modes of mere rounding, which would then blow up.
        flat = frames[:-1].reshape(len(frames) - 1, -1)
        most = max(_RANKS) if start is None else max(1, np.linalg.matrix_rank(flat, rtol=1e-4))
        variants += [partial(_exact, int(min(rank, most))) for rank in _RANKS]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        if len(frames) > 2 and variants[1:]:
            misses = [np.linalg.norm(f(frames[:-1], 1, frames[-2]) - frames[-1]) for f in variants]
            variants = [variants[np.nan_to_num(misses, nan=np.inf).argmin()]]
        return variants[0](frames, steps, frames[-1] if start is None else start)


def _powers(eigenvalues: np.ndarray, steps: int, growth: float) -> np.ndarray:
    held = eigenvalues / np.maximum(1, np.abs(eigenvalues) / growth ** (1 / steps))
    return np.cumprod([held] * steps, axis=0)


def _exact(rank: int, frames: np.ndarray, steps: int, first: np.ndarray) -> np.ndarray:
    with needing("pydmd", "rivals"):
        from pydmd import DMD

    try:
        fit = DMD(svd_rank=rank, exact=True).fit(frames.reshape(len(frames), -1).T)
        weights = np.linalg.lstsq(fit.modes, first.ravel())[0]
    except (np.linalg.LinAlgError, ValueError):  # frames of 0 have no modes
        return np.full((steps, *first.shape), np.nan)
    found = _powers(fit.eigs, steps, _GROWTH) * weights @ fit.modes.T
    return found.real.reshape(steps, *first.shape)


def _circulant(frames: np.ndarray, steps: int, first: np.ndarray) -> np.ndarray:
    """The formula of PyDMD's `PiDMD("circulant")`, without its limit of one mode a frame."""
    axes = tuple(range(1 - first.ndim, 0))
    spectra = np.fft.fftn(frames, axes=axes)
    eigenvalues = (spectra[1:] * spectra[:-1].conj()).sum(0) / (abs(spectra[:-1]) ** 2).sum(0)
    powers = _powers(np.nan_to_num(eigenvalues), steps, 1)
    return np.fft.ifftn(powers * np.fft.fftn(first, axes=axes), axes=axes).real
