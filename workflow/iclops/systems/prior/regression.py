"""The ridge regression of a prompt on a prior's components, at any penalty."""

from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-15
_PENALTIES = 10 ** np.arange(0, 30, 0.5)
_EVIDENCE = 10.0
"""A prompt overrules a trained setting if that gains this much of twice the log likelihood."""
_FORGIVEN = 1e-3
"""A misfit below this share of the tasks' variation, as from rounded pairs, is no surprise."""
_TRAINED_WEIGHT = 2
"""When a variance is estimated from a prompt, the trained one counts as this many equations."""


class Ridge(NamedTuple):
    penalty: float
    coefficients: np.ndarray
    variation: float
    """The coefficients' variance that the prompt shows. The trained one is 1."""
    misfit: float
    """The same for the equations' errors."""


class Regression:
    """Each equation comes divided by its trained standard deviation: the trained penalty is 1."""

    def __init__(self, features: np.ndarray, labels: np.ndarray, unreached: float, count: int):
        """There are `count` equations. Those that no component moves are given only as the sum of
        their labels' squares, `unreached`."""
        self.features, self.labels, self.unreached, self.count = features, labels, unreached, count
        spectrum, self.axes = np.linalg.eigh(features.T @ features)
        self.spectrum = spectrum.clip(0)
        self.moments = self.axes.T @ (labels @ features)

    def _solved(self, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each penalty, a column of coefficients and the sum of the squared residuals."""
        coefficients = self.axes @ (self.moments[:, None] / (self.spectrum[:, None] + penalties))
        residuals = self.labels[:, None] - self.features @ coefficients
        return coefficients, np.sum(residuals**2, axis=0) + self.unreached

    def at(self, penalty: float) -> Ridge:
        """The variances are MacKay's: a sum of squares over its degrees of freedom."""
        coefficients, (squares,) = self._solved(np.array([penalty]))
        effective_dof = min(self.count, np.sum(self.spectrum / (self.spectrum + penalty)))
        variation = (np.sum(coefficients**2) + _TRAINED_WEIGHT) / (effective_dof + _TRAINED_WEIGHT)
        misfit = (squares + _TRAINED_WEIGHT) / (self.count - effective_dof + _TRAINED_WEIGHT)
        return Ridge(penalty, coefficients[:, 0], variation, misfit)

    def maximise_evidence(self) -> Ridge:
        """The fit at the trained penalty, unless the pairs are far likelier under a greater one."""
        top = self.spectrum.max(initial=0)
        penalties = max(1, _ROUNDING * top) * _PENALTIES
        penalties = penalties[penalties <= max(1, 100 * top)]
        coefficients, squares = self._solved(penalties)
        squares += penalties * (np.sum(coefficients**2, axis=0) + _TRAINED_WEIGHT)
        # Minus twice the log likelihood, with the variances' common factor at its best.
        deviance = (self.count + _TRAINED_WEIGHT) * np.log(squares / penalties)
        deviance += np.log(penalties) * self.count
        deviance += np.log1p(self.spectrum[:, None] / penalties).sum(axis=0)
        return self.at(penalties[overruled(deviance)])

    def surprise(self) -> float:
        """How many times farther from the prior's mean the pairs are than it expects."""
        fit = self.at(max(1, _FORGIVEN**2 * self.spectrum.sum() / self.count))
        return float(np.sqrt(max(fit.variation, fit.misfit / fit.penalty)))

    def errors(self, fit: Ridge, normal: np.ndarray) -> np.ndarray:
        """Draws of the coefficients' error, from standard normal columns."""
        variances = fit.variation * fit.penalty**2 + fit.misfit * self.spectrum
        sd = np.sqrt(variances) / (self.spectrum + fit.penalty)
        # The symmetric root gives similar prompts similar draws, so that they compare well.
        return (self.axes * sd) @ (self.axes.T @ normal)


def overruled(deviance: np.ndarray) -> int:
    """The place of the least deviance, if that is far enough below the first. Otherwise 0."""
    return int(deviance.argmin()) if deviance.min() < deviance[0] - _EVIDENCE else 0
