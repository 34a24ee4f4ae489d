"""Estimate the error of an answer from the prompt that it was given, and explain a poor one.

Least squares is exact on the directions that a linear prompt spans. So an answer's error has three
parts: its distance from the least-squares answer, the part of the query that no pair reaches, and
what no linear map explains of the pairs. All are measured in the model's own norm.
"""

from typing import NamedTuple

import numpy as np

from iclops.systems.covariance import Whitening
from iclops.systems.stored import StoredSolver

_BLOCK = 2**13
_SMALL_ERROR, _LARGE_ERROR = 0.1, 0.5
"""An estimated error below the first never gets a warning, and one above the second always."""
_NONLINEAR = 0.05


class SelfCheck(NamedTuple):
    """Each part is a share of the true answer's norm."""

    error: float
    unreached: float
    unexplained: float
    noise: float
    """The label noise that the model was trained with. It counts as no error."""


def self_check(
    whitening: Whitening,
    inputs: np.ndarray,
    outputs: np.ndarray,
    query: np.ndarray,
    answer: np.ndarray,
) -> SelfCheck:
    count, dim = inputs.shape
    # The triangular factor of the pairs has their moments, and loses no digits to squaring.
    rows = np.empty((0, dim + outputs.shape[1]))
    for start in range(0, count, _BLOCK):
        pairs = np.hstack([side[start : start + _BLOCK] for side in (inputs, outputs)])
        rows = np.asarray(np.linalg.qr(np.vstack([rows, pairs]), mode="r"))
    x, y, query = whitening.whitened_prompt(rows[:, :dim], rows[:, dim:], query)
    answer = answer @ whitening.weight.T
    # Squares must not overflow, whatever the units.
    x_size, y_size, query_size = (np.abs(values).max() or 1.0 for values in (x, y, query))
    x, y, query = x / x_size, y / y_size, query / query_size
    answer = answer * (x_size / y_size) / query_size
    noise = np.sum((whitening.noise * whitening.weight / y_size) ** 2)

    left, strengths, axes = np.linalg.svd(x, full_matrices=False)
    rank = int(np.sum(strengths > 1e-7 * strengths[0]))
    left, strengths, axes = left[:, :rank], strengths[:rank], axes[:rank]
    labels = np.sum(y**2) / count
    scatter = np.sum((y - left @ (left.T @ y)) ** 2) / (count - rank) if count > rank else noise
    # The stated noise, and three times what sampling adds to its estimate, are to be expected.
    unexplained = max(0, scatter - noise * (1 + 3 * np.sqrt(2 / max(1, count - rank))))

    weights = query @ axes.T / strengths
    fitted = weights @ (left.T @ y)
    # The fit has the prompt's noise in it, and the truth has none.
    from_noise = min(scatter, noise) * np.sum(weights**2)
    distance = max(0, np.sum((answer - fitted) ** 2) - from_noise)
    gain = np.sum(y**2) / (np.sum(x**2) or 1.0)
    unreached = gain * np.sum((query - query @ axes.T @ axes) ** 2)
    truth = max(np.sum(fitted**2) - from_noise, 0.1 * np.sum(fitted**2)) + unreached
    parts = np.array([distance / truth, unreached / truth] if truth else [float(distance > 0), 0])
    shares = np.array([unexplained, noise]) / (labels or 1.0)
    return SelfCheck(*np.sqrt([parts.sum() + shares[0], parts[1], *shares]).tolist())


def why_poor(model: StoredSolver, inputs: np.ndarray, check: SelfCheck, lost: float) -> str | None:
    """The answer's warning, if it needs one. `lost` is the error that the model's basis adds."""
    count, dim = inputs.shape
    # The errors that one layer has on a sound prompt: from sampling, and from its training length.
    sampling = np.sqrt((dim + 1) / count * (1 + check.noise**2))
    shrinkage = (dim + 1) / min(model.description["train"]["prompt_length"]["mix"])
    expected = np.clip(2.5 * sampling + shrinkage, _SMALL_ERROR, _LARGE_ERROR)
    error = check.error
    if lost > max(_SMALL_ERROR, error):
        error = np.hypot(error, lost)
        cause = (
            f"the model's {dim} eigenfunctions miss the detail of these solutions. Train the "
            "architecture learned_prior, which solves on the whole mesh"
        )
    elif check.unexplained > _NONLINEAR:
        cause = (
            f"no linear map explains {check.unexplained:.0%} of the prompt's outputs. They are "
            "nonlinear in its inputs, noisy, or in other rows than their inputs"
        )
    elif error <= expected:
        return None
    elif check.unreached > error / 2:
        cause = f"the query reaches in directions that the prompt's {count} pairs do not span"
    elif spectrum := _foreign_spectrum(model, inputs):
        cause = (
            f"the prompt's covariance is far from the training one ({spectrum[0]:.2g} to "
            f"{spectrum[1]:.2g} times it, by direction). Train on covariates like yours, or train "
            "a deep model with normalize: true"
        )
    elif error < 2.5 * sampling:
        cause = f"{count} pairs are few for this model"
    else:
        cause = (
            "the task is unlike those that this model was trained on, or the model is poorly "
            "trained"
        )
    return f"the estimated error is {error:.0%}: {cause}"


def _foreign_spectrum(model: StoredSolver, inputs: np.ndarray) -> tuple[float, float] | None:
    """The range of the prompt's variances over the training ones, if sampling cannot explain it."""
    count, dim = inputs.shape
    white = inputs @ model.whitening.whitener.T
    spectrum = np.linalg.svd(white, compute_uv=False)[::-1] ** 2 / count
    if model.description["model"].get("normalize"):  # such a stack ignores the prompt's scale
        spectrum = spectrum / (spectrum.sum() / dim or 1.0)
    # Sampling alone keeps the roots of the eigenvalues within about this of 1.
    slack = (np.sqrt(dim) + 3) / np.sqrt(count) + 0.05
    too_wide = np.abs(np.sqrt(spectrum) - 1).max() > slack
    if too_wide or abs(spectrum.sum() / dim - 1) > 0.1 + 5 * np.sqrt(2 / (count * dim)):
        return spectrum[0], spectrum[-1]
    return None
