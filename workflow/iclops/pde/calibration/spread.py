"""Draws of the coefficients' errors, from which the bounds come."""

import numpy as np

from iclops.core.streams import stream
from iclops.pde.calibration.cases import Cases, rms, row_sizes
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.gauss_newton import Laplace
from iclops.pde.calibration.posterior import ROUNDING, Posterior
from iclops.pde.solvers import is_factorised

NOISY = 1e-3
"""Data with less noise than this share are accurate."""
_UNLIKE = 2
"""A task that is unlike the prior may be more so than it shows. Its errors get this factor."""
_DETAIL = 0.3
"""What the generic modes leave out, for their own size."""
_SCALE = 0.5
"""The doubt in the logarithm of a scale that the data cannot tell, beyond the prior's."""


def draw_count(guess: Guess) -> int:
    return 24 if is_factorised(guess.of.mesh.elements) else 8


def drawn(laplace: Laplace) -> list[np.ndarray]:
    """From the modes' posterior, and from what the modes leave out."""
    guess, rng, count = laplace.guess, stream(0, "posterior draws"), draw_count(laplace.guess)
    normal = rng.standard_normal((len(laplace.root), count))
    # Along the posterior's own axes, each with exactly its variance.
    axes, sizes, _ = np.linalg.svd(laplace.root)
    sizes *= (_UNLIKE if any(laplace.widening) else 1) / row_sizes(normal)
    draws = guess.changes((axes * sizes) @ normal)
    unseen = min(1, max(10 * laplace.noise, 0.1 * (not laplace.is_checked)))
    for each, units, errors in zip(guess.of.unknowns, guess.units, draws, strict=True):
        if detail := min(np.hypot(each.detail, _DETAIL * laplace.widening.generic), unseen):
            by_patch = rng.standard_normal((len(each.centres), count))
            errors += detail * units[:, None] * by_patch[each.patches]
    return draws


def posterior_of(
    guess: Guess, draws: list[np.ndarray], misfit: float, cases: Cases, noise: float
) -> Posterior:
    """With what no fit can know: the parts that no case strains, and perhaps the scale.

    `noise` is a share of the data. Where it is large, the modes' posterior is wide there already.
    """
    if noise < NOISY:
        rng, least = stream(0, "unexplored"), 10 * max(noise, ROUNDING)
        by_case = [guess.by_patch(state) for state in cases.states(guess)]
        for index, (each, errors) in enumerate(zip(guess.of.unknowns, draws, strict=True)):
            seen = np.sqrt(sum(rows[index].power(2).sum(axis=1) for rows in by_case))
            unseen = 1 / np.hypot(1, seen / (least * rms(seen) or 1.0))
            sizes = unseen[each.patches] * guess.units[index]
            errors += np.outer(sizes, rng.standard_normal(draw_count(guess)))
    if cases.is_scale_free:
        factors = _SCALE * stream(0, "scale").standard_normal(draw_count(guess))
        draws = [d + np.outer(v, factors) for d, v in zip(draws, guess.values, strict=True)]
    return Posterior(guess, draws, misfit + ROUNDING, cases)
