"""A prior given a prompt's pairs: the answers, and their spread."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.prior import Prior, apply, unpack
from iclops.systems.prior.regression import Regression, overruled

_DRAWS = 48  # from the posterior, to measure its spread
_BLOCK = 2**22
_ROUNDING = 1e-15
_GROWTHS = 10.0 ** np.arange(30)
_NOISES = 10 ** np.arange(-15, -1.9, 0.5)
"""As shares of the values. What needs more than 1% to explain it is not taken for noise."""
_USUAL_MISFIT = 4
_EQUATIONS = 2000


def _regression(
    prior: Prior, sources: np.ndarray, labels: np.ndarray, sd: np.ndarray
) -> Regression:
    """`labels` and their standard deviations `sd` have the shape (d, pairs)."""
    design, labels = sources.T[prior.columns].mT / sd[..., None], labels / sd
    count, unreached = labels.size, 0.0
    if len(sources) > design.shape[2]:
        # A sparse row has few entries, so its equations reduce to that many, however many pairs.
        basis, design = np.linalg.qr(design)
        reduced = basis.mT @ labels[..., None]
        unreached = float(np.sum((labels - (basis @ reduced)[..., 0]) ** 2))
        labels = reduced
    features = (design @ prior.components).reshape(labels.size, prior.rank)
    return Regression(features, labels.ravel(), unreached, count)


class Posterior:
    def __init__(self, prior: Prior, whitening: Whitening, pairs: Pairs) -> None:
        self.prior, self.whitening, self.pairs = prior, whitening, pairs
        sources, targets = (
            (pairs.outputs, pairs.inputs) if prior.on_matrix else (pairs.inputs, pairs.outputs)
        )
        # Mixed so that their sources are orthogonal in the metric, the pairs are independent.
        mixing, self.sizes, self.axes = np.linalg.svd(sources @ prior.metric.T, full_matrices=False)
        self.sizes = self.sizes.clip(_ROUNDING * self.sizes[0] or 1.0)
        self.sources, targets = mixing.T @ sources, targets.T @ mixing
        stated = whitening.noise and max(whitening.noise**2, np.mean(pairs.scatter**2))
        from_noise = prior.equation_noise(pairs.noise + np.array([[0], [stated]]))
        from_remainder = np.outer(prior.remainder, self.sizes) ** 2

        labels = targets - self._on_sources(prior.mean)
        sd = np.sqrt(from_remainder + from_noise)
        self.regression = _regression(prior, self.sources, labels, sd)
        self.fit = self.regression.maximise_evidence()
        fitted = prior.mean + prior.components @ self.fit.coefficients

        # What the components leave of the pairs is shared between the remainder and the noise.
        self._residual = targets - self._on_sources(fitted)
        self.growth = self.fit.misfit
        """The remainder's variance on this task, over the trained one."""
        self._from_remainder, self._from_noise = from_remainder, from_noise
        if from_noise.any():
            self.growth = _GROWTHS[overruled(self._deviances(from_noise))]
        self.shares = 1 / (1 + from_noise / (self.growth * from_remainder))
        remainder = (self.shares * self._residual / self.sizes) @ (self.axes @ prior.metric)
        matrix = unpack(fitted, prior.columns) + remainder
        self.operator = _inverse(matrix) if prior.on_matrix else matrix
        """The estimate of G."""

    def _on_sources(self, entries: np.ndarray) -> np.ndarray:
        return apply(entries[..., None], self.prior.columns, self.sources)[..., 0]

    def _deviances(self, from_noise: np.ndarray) -> np.ndarray:
        """Minus twice the log likelihood of what the components leave, at each growth."""
        # A few thousand equations tell the variances apart well enough.
        rows = slice(None, None, -(-self._residual.size // _EQUATIONS))
        variances = _GROWTHS[:, None, None] * self._from_remainder[rows] + from_noise[rows]
        return np.sum(np.log(variances) + self._residual[rows] ** 2 / variances, axis=(1, 2))

    def hidden_noise(self) -> np.ndarray | None:
        """Noise that nobody stated, as from a solver's tolerance, if the pairs clearly show it.

        The remainder is in proportion to a mixture's size and noise is not, which tells them apart.
        """
        if self.fit.misfit < _USUAL_MISFIT:
            return None
        noises = [0 * self.pairs.noise]
        noises += [share**2 * kind for kind in self.pairs.kinds_of_noise() for share in _NOISES]
        deviances = [
            self._deviances(self._from_noise + self.prior.equation_noise(noise)).min()
            for noise in noises
        ]
        return noises[best] if (best := overruled(np.array(deviances))) else None

    def variances(self, query: np.ndarray) -> np.ndarray:
        """The expected squared error of each answer. For a prior on A, it is to first order."""
        sources = query @ self.operator.T if self.prior.on_matrix else query
        measured = sources @ self.prior.metric.T
        along = measured @ self.axes.T
        spread = self._spread
        unseen = np.sum((measured - along @ self.axes) ** 2, axis=1)
        unseen += along**2 @ (1 - spread.shares)
        # The remainder makes up for the components' errors wherever the pairs reach.
        beyond = sources - (along * spread.shares / self.sizes) @ self.sources
        step = max(1, _BLOCK // (_DRAWS * len(self.operator)))
        squares = []
        for part in np.split(beyond, range(step, len(beyond), step)):
            errors = apply(spread.draws, self.prior.columns, part)
            errors = spread.to_answer @ errors.reshape(len(errors), -1)
            squares.append(np.sum(errors**2, axis=0).reshape(len(part), _DRAWS).mean(axis=1))
        return np.concatenate(squares) + spread.of_remainder * unseen

    def misfits(self, query: np.ndarray) -> np.ndarray:
        """By how much the estimate misses the pairs whose inputs are like each query.

        The pairs are weighted by their products with the query. Solving for the weights would give
        the same for orthonormal inputs, but amplify the noise of nearly dependent ones.
        """
        inputs, size = self.pairs.inputs, np.linalg.norm(self.pairs.inputs, 2)
        missed = (self.pairs.outputs - inputs @ self.operator.T) / size
        return np.sqrt(self.whitening.squared_norms(query @ (inputs / size).T @ missed))

    @cached_property
    def leverages(self) -> np.ndarray:
        """The diagonal of the projector on the inputs' span, in whitened coordinates."""
        span = np.linalg.qr(self.whitening.whitener @ self.pairs.inputs.T).Q
        return np.sum(span**2, axis=1)

    @cached_property
    def _spread(self) -> "_Spread":
        prior, weight = self.prior, self.whitening.weight
        to_answer = weight @ self.operator if prior.on_matrix else weight
        normal = stream(0, "posterior draws").standard_normal((prior.rank, _DRAWS))
        draws = prior.components @ self.regression.errors(self.fit, normal)
        by_row = self.growth * prior.remainder**2 * np.sum(to_answer**2, axis=0)
        shares = (by_row @ self.shares / by_row.sum()).clip(0, 1)
        return _Spread(to_answer, draws, by_row.sum(), shares)


class _Spread(NamedTuple):
    to_answer: np.ndarray
    """Takes an error in the target to that of the answer, in a Euclidean norm."""
    draws: np.ndarray
    """Errors in the sum of the components, drawn from their posterior."""
    of_remainder: float
    """The squared error that the remainder gives a source of unit size."""
    shares: np.ndarray
    """For each pair, the share of the remainder that it reveals, as a mean over the rows."""


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """A mean of invertible matrices may be singular, and then so may the estimate."""
    try:
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(matrix)


@dataclass(frozen=True)
class Determined:
    """The posterior of d independent clean pairs. They fix G, so the prior has no say."""

    whitening: Whitening
    pairs: Pairs
    rejected: Posterior | None = None
    """What the prior made of the pairs, if it was asked."""

    @cached_property
    def operator(self) -> np.ndarray:
        return np.linalg.solve(self.pairs.inputs, self.pairs.outputs).T

    def variances(self, query: np.ndarray) -> np.ndarray:
        rounding = _ROUNDING * np.abs(self.pairs.outputs).max(axis=0)
        known = self.pairs.noise[1] + self.operator**2 @ self.pairs.noise[0] + rounding**2
        noise = np.sum(self.whitening.weight**2 * np.maximum(self.pairs.scatter**2, known))
        return noise * np.sum(np.linalg.solve(self.pairs.inputs.T, query.T) ** 2, axis=0)


Belief = Posterior | Determined
"""What is known of G, given a prompt."""
