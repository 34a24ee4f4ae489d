"""A user's pairs: how coarsely they were saved, and whether any matrix fits them."""

from dataclasses import replace

import numpy as np

from iclops.core.arrays import largest_entries
from iclops.core.errors import IclopsError
from iclops.io.columns import Rows
from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.trained.rounding import rounding_steps

_CONTRADICTION = 0.01
"""The share of a label that may go unexplained, beyond its rounding and the stated noise."""


def checked_pairs(whitening: Whitening, x: Rows, y: Rows, steps: np.ndarray | None = None) -> Pairs:
    """Refuse a prompt that is blank, or that no invertible matrix fits.

    `steps` has the precision of each entry of x and of y, if their digits do not show it.
    """
    if not x.values.any():
        raise IclopsError(f"the prompt is empty: {x.where} holds only zeros")
    given = np.array([x.values, y.values])
    if steps is None:
        steps = np.array(list(map(rounding_steps, given)))
    sizes = np.ones((len(x.values), 1))
    x_share, y_share = steps.max(axis=(1, 2)) / np.abs(given).max(axis=(1, 2))
    if x_share > 100 * y_share:  # such x were chosen with few digits, and are exact
        steps[0] = 0
    if not whitening.noise:
        if len(blank := np.flatnonzero(x.values.any(axis=1) & ~y.values.any(axis=1))):
            raise IclopsError(f"{y.where}, row {blank[0] + 1}: y is zero but x is not, so Ay ≠ x")
        # A clean pair says the same at any scale, so all are brought to one precision or one size.
        sizes = largest_entries(steps[1] if steps[1].any() else x.values)
    inputs, outputs = given / sizes
    # A rounding error is uniform over one step.
    rounding = np.mean((steps / sizes) ** 2, axis=1) / 12
    pairs = Pairs.of(inputs, outputs, len(inputs), whitening.root).noisier(rounding)

    unit = np.abs(outputs).max() or 1.0
    misfit = np.linalg.norm(pairs.misfit / unit, axis=1)
    labels = np.linalg.norm(outputs / unit, axis=1)
    noise = whitening.noise * (2 * np.sqrt(whitening.dim) + 5) + 3 * np.sqrt(rounding[1].sum())
    wrong = misfit > _CONTRADICTION * np.maximum(labels, np.median(labels)) + noise / unit
    if wrong.any():
        worst = np.flatnonzero(wrong & (misfit > 0.5 * misfit[wrong].max())) + 1
        rows = ", ".join(map(str, worst[:6])) + (" and others" if len(worst) > 6 else "")
        raise IclopsError(
            f"the pairs contradict each other: no linear map takes {x.where} to {y.where}, and the "
            f"misfit is greatest in row{'s' * (len(worst) > 1)} {rows}. If the outputs are noisy, "
            f"train with a covariates.label_noise of that size; this model has {whitening.noise:g}"
        )
    if whitening.noise:
        return pairs
    # A copy of a pair checks nothing, and neither does a row of zeros.
    different = np.unique(np.hstack([inputs, outputs])[inputs.any(axis=1)], axis=0)
    return replace(pairs, length=len(different))
