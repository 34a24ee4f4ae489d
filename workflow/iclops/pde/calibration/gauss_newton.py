"""The most likely weights of the modes by Gauss-Newton, and Laplace's covariance about them.

The evidence of the linearised problem chooses the noise, and how far to widen the prior.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.pde.calibration.cases import rms
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.misfits import Misfit


class Widening(NamedTuple):
    """What is added to the weights' standard deviation, which is 1, or 0 for a generic mode."""

    own: float = 0
    generic: float = 0


_WIDENINGS = [Widening(each) for each in (0, 1, 3, 10)]
_WIDENINGS += [Widening(each, each) for each in (0.03, 0.1, 0.3, 1, 3)]
_NOISES = 10 ** np.arange(-15, 1, 0.05)
"""As shares of the data."""
_TO_WIDEN, _TO_DOUBT = 2, 10
"""What twice the log likelihood must gain, to overrule the prior or the stated noise."""
_STEPS = 25


class Start(NamedTuple):
    guess: Guess
    widening: Widening


class Laplace(NamedTuple):
    guess: Guess
    root: np.ndarray
    """Of the covariance of the weights."""
    noise: float
    widening: Widening
    is_checked: bool
    """Whether there are data to spare, so that a close fit shows that the modes are enough."""

    @property
    def start(self) -> Start:
        return Start(self.guess, self.widening)


class _Linearised:
    """The data as J·sd·θ + noise, for a standard normal θ."""

    def __init__(
        self, triangle: np.ndarray, guess: Guess, misfit: Misfit, widening: Widening
    ) -> None:
        jacobian, self.guess, self.widening = triangle[:, :-1], guess, widening
        self.is_checked = misfit.count > len(guess.weights)
        is_own = np.arange(len(guess.weights)) < guess.of.own
        self.sd = np.where(is_own, 1.0 + widening.own, widening.generic)
        # As a step from the present weights, which keeps the digits of a tiny residual.
        self.present = np.divide(guess.weights, self.sd, np.zeros(len(is_own)), where=self.sd > 0)
        residual = triangle[:, -1] + jacobian @ (guess.weights - self.sd * self.present)
        left, self.values, self.axes = np.linalg.svd(jacobian * self.sd, full_matrices=False)
        self.seen = left.T @ residual
        rest = np.sum((residual - left @ self.seen) ** 2)
        data = self.seen + self.values * (self.axes @ self.present)

        noises = np.r_[misfit.noise or _NOISES[0], _NOISES[(misfit.noise or 0) < _NOISES]]
        variances = self.values**2 + noises[:, None] ** 2
        deviances = np.sum(np.log(variances) + data**2 / variances, axis=1) + rest / noises**2
        deviances += 2 * max(0, misfit.count - len(data)) * np.log(noises)
        if misfit.noise is None:  # where few data say little of it, err on the high side
            best = np.flatnonzero(deviances < deviances.min() + 1)[-1]
        else:
            deviances[1:] += _TO_DOUBT
            best = deviances.argmin()
        self.noise, self.deviance = noises[best], deviances.min() + _TO_WIDEN * any(widening)

    def weights(self, noise: float) -> np.ndarray:
        along = self.axes @ self.present
        step = (self.values * self.seen - noise**2 * along) / (self.values**2 + noise**2)
        return self.sd * (self.axes.T @ (along + step))

    def cost(self, weights: np.ndarray, residuals: np.ndarray, noise: float) -> float:
        return np.sum((residuals / noise) ** 2) + np.sum((weights / self.sd.clip(1e-300)) ** 2)

    def laplace(self) -> Laplace:
        shrunk = 1 - self.noise / np.hypot(self.values, self.noise)
        root = self.sd[:, None] * (np.eye(len(self.sd)) - (self.axes.T * shrunk) @ self.axes)
        return Laplace(self.guess, root, self.noise, self.widening, self.is_checked)


def _triangle(misfit: Misfit, guess: Guess, residuals: np.ndarray) -> np.ndarray:
    """[J r] of all cases, with no more rows than columns."""
    rows = np.empty((0, len(guess.weights) + 1))
    for jacobian, residual in zip(misfit.jacobians(guess), residuals, strict=True):
        rows = np.vstack([rows, np.column_stack([jacobian, residual])])
        if len(rows) > rows.shape[1]:
            rows = np.asarray(np.linalg.qr(rows, mode="r"))
    return rows


def _descend(misfit: Misfit, guess: Guess, widening: Widening) -> _Linearised:
    residuals = misfit.residuals(guess)
    for _ in range(_STEPS):
        linear = _Linearised(_triangle(misfit, guess, residuals), guess, misfit, widening)
        # Far from the fit, the curvature acts as noise.
        noise = max(linear.noise, 1e-3 * rms(residuals))
        step = linear.weights(noise) - guess.weights
        before = linear.cost(guess.weights, residuals, noise)
        for share in (1, 0.4, 0.1, 0.02):
            try:
                trial = guess.of.at(guess.weights + share * step)
                left = misfit.residuals(trial)
            except IclopsError:  # its matrix is singular
                continue
            if (gain := before - linear.cost(trial.weights, left, noise)) > 0:
                break
        else:
            break
        guess, residuals = trial, left
        if gain < max(0.5, 1e-3 * before) and noise <= linear.noise:
            break
        if rms(left) < misfit.enough:
            break
    linear.guess = guess
    return linear


def fit(misfit: Misfit, start: Start) -> Laplace:
    coefficients = start.guess.of
    with np.errstate(all="ignore"):
        found = _descend(misfit, *start)
        for _ in range(3):
            guess, residuals = found.guess, misfit.residuals(found.guess)
            if found.is_checked and rms(residuals) < 100 * misfit.enough:
                break
            wide = np.pad(guess.weights, (0, coefficients.count - len(guess.weights)))
            guess = replace(guess, weights=wide)
            triangle = _triangle(misfit, guess, residuals)
            tried = [_Linearised(triangle, guess, misfit, each) for each in _WIDENINGS]
            if (best := min(tried, key=lambda each: each.deviance)).widening == found.widening:
                break
            if not best.widening.generic:
                guess = coefficients.at(guess.weights[: coefficients.own])
            found = _descend(misfit, guess, best.widening)
    return found.laplace()
