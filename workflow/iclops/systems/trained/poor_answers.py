"""Tell whether an answer to a linear system is poor, and the likely cause."""

import numpy as np

from iclops.systems.self_check import SelfCheck
from iclops.systems.stored import StoredSolver

_SMALL_ERROR, _LARGE_ERROR = 0.1, 0.5
"""An estimated error below the first never gets a warning, and one above the second always."""
_NONLINEAR = 0.05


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
