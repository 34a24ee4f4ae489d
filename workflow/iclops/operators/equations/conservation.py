"""Trajectories of conservation laws, by the protocol of CHOP's paper."""

import numpy as np

from iclops.core.errors import IclopsError
from iclops.operators.equations.fluxes import BOUND, Flux, draw_flux
from iclops.operators.equations.processes import draw_process
from iclops.operators.equations.weno import advance

SCORED_STEP = 5e-4
TRAINING_STEP = 2e-3
"""The longest steps in time. A fast flux takes shorter ones, as stability demands."""


def draw_starts(rng: np.random.Generator, count: int, cells: int) -> np.ndarray:
    """A periodic Gaussian process, drawn again until it is within the bound."""
    places = np.arange(cells) / cells
    covariance = np.exp(np.cos(2 * np.pi * (places[:, None] - places)) - 1)
    starts = draw_process(rng, covariance, count)
    while (too_large := np.abs(starts).max(axis=1) >= BOUND).any():
        starts[too_large] = draw_process(rng, covariance, too_large.sum())
    return starts


def trajectories(
    rng: np.random.Generator,
    flux_name: str,
    shape: tuple[int, int, int],
    interval: float,
    longest_step: float,
    sharp_share: float,
    alike: int,
) -> np.ndarray:
    """An array of shape (trajectories, frames, cells). Each begins within its first interval.

    The scheme smooths a shock in proportion to the flux's greatest speed. A **sharp** trajectory
    takes that speed over the values of its own start only, and so is smoothed less. So many
    trajectories in a row as are `alike` have the same flux.
    """
    count, length, cells = shape
    starts, delays = draw_starts(rng, count, cells), rng.uniform(0, interval, count)
    frames = np.empty(shape, np.float32)
    is_sharp = np.diff(np.floor(np.arange(count + 1) * sharp_share)) > 0  # evenly spread
    for index in range(count):
        if index % alike == 0:
            drawn = draw_flux(flux_name, rng)
        flux, state = drawn, starts[index, None].astype(np.float32)
        if is_sharp[index]:
            flux = Flux.of(flux.table, state.min(), state.max())
        for frame in range(length):
            state = advance(state, *flux, interval if frame else delays[index], longest_step)
            frames[index, frame] = state
        if not np.abs(frames[index]).max() < BOUND + 0.5:
            raise IclopsError(f"the flux {flux_name} is unstable: trajectory {index + 1} blew up")
    return frames
