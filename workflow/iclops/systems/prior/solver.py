"""The trained model: answers, error bounds, and the best pair to add."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from iclops.common.streams import stream
from iclops.common.weights import Arrays, prefixed, section
from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Belief, Determined, Posterior
from iclops.systems.prior.prior import Prior
from iclops.systems.prompts import Prompts

_USUAL_QUERIES = 32
_ROUNDED = 1e-5
"""Noise of this share of the labels, as from saving them with six digits, gets no warning."""


class Calibration(NamedTuple):
    """What validation prompts of some lengths showed. Model files store these fields by name."""

    lengths: np.ndarray
    median: np.ndarray
    """Of the true error over the posterior's own estimate."""
    ninetieth: np.ndarray
    """The 90th percentile of the same."""
    most_surprise: np.ndarray
    """A prompt that surprises more is unlike the training tasks."""

    @classmethod
    def guessed(cls) -> Self:
        """For a Gaussian error in one direction, which is the widest case."""
        return cls(*np.array([[1], [0.67], [1.64], [np.inf]]))

    def at(self, length: int) -> list[float]:
        """The three figures at any length, interpolated on logarithmic scales."""
        known = np.log(self.lengths)
        return [float(np.exp(np.interp(np.log(length), known, np.log(row)))) for row in self[1:]]


class Errors(NamedTuple):
    """For each query, the answer's error as a share of its norm."""

    estimate: np.ndarray
    """Half of all errors in domain are below this."""
    bound: np.ndarray
    """Nine in ten are below this."""


@dataclass(frozen=True)
class PriorSolver:
    whitening: Whitening
    prior: Prior
    calibration: Calibration
    spare: Prior | None = None
    """A small prior on G. Far out of domain, an estimate of A may be nearly singular."""

    @classmethod
    def untrained(cls, whitening: Whitening) -> Self:
        return cls(whitening, Prior.untrained(whitening.whitener), Calibration.guessed())

    @classmethod
    def restore(cls, arrays: Arrays, whitening: Whitening) -> Self:
        prior, calibration, spare = (section(n, arrays) for n in ("prior", "calibration", "spare"))
        return cls(
            whitening, Prior(**prior), Calibration(**calibration), Prior(**spare) if spare else None
        )

    def arrays(self) -> Arrays:
        return (
            prefixed("prior", vars(self.prior))
            | prefixed("calibration", self.calibration._asdict())
            | prefixed("spare", vars(self.spare) if self.spare else {})
        )

    def __call__(self, prompts: Prompts, query: np.ndarray) -> np.ndarray:
        return np.array([q @ b.operator.T for b, q in zip(self.given(prompts), query, strict=True)])

    def given(self, prompts: Prompts) -> Iterator[Belief]:
        scale = np.sqrt(prompts.length)
        for x, y in zip(scale * prompts.inputs, scale * prompts.outputs, strict=True):
            yield self.condition(Pairs.of(x, y, prompts.length, self.whitening.root))

    def condition(self, pairs: Pairs) -> Belief:
        if pairs.rank == self.whitening.dim and not self.whitening.noise:
            return Determined(self.whitening, pairs)
        first = Posterior(self.prior, self.whitening, pairs)
        if self.spare and self._surprises(first):
            second = Posterior(self.spare, self.whitening, pairs)
            return min(first, second, key=self._expected_error)
        return first

    def errors(self, belief: Belief, query: np.ndarray) -> Errors:
        sizes = np.linalg.norm(query @ belief.operator.T @ self.whitening.weight.T, axis=1)
        own = np.sqrt(belief.variances(query)) / np.where(sizes > 0, sizes, 1)
        is_calibrated = isinstance(belief, Posterior) and belief.prior is self.prior
        calibration = self.calibration if is_calibrated else Calibration.guessed()
        median, ninetieth, _ = calibration.at(belief.pairs.worth)
        return Errors(median * own, ninetieth * own)

    def cannot_explain(self, belief: Belief) -> bool:
        """Whether the answers rest on the prior, and the pairs are unlike any that it expects."""
        if isinstance(belief, Determined) or not self._surprises(belief):
            return False
        rounding = _ROUNDED * np.sqrt(np.sum(belief.pairs.outputs**2, axis=0).mean())
        noise = max(self.whitening.noise, rounding / np.sqrt(belief.pairs.length))
        lenient = replace(self.whitening, noise=noise)
        return self._surprises(Posterior(self.prior, lenient, belief.pairs))

    def most_informative(self, belief: Belief, candidates: np.ndarray) -> int:
        """The candidate that leaves the least expected error, once its solution joins the prompt.

        A Gaussian posterior's spread does not depend on the labels, so the predicted solution can
        stand in for the true one.
        """
        solver = self
        if isinstance(belief, Posterior):
            solver = replace(self, prior=belief.prior, spare=None)
        errors = []
        for x in candidates:
            pairs = belief.pairs.with_pair(x, belief.operator @ x, self.whitening.root)
            errors.append(self._expected_error(solver.condition(pairs)))
        return int(np.argmin(errors))

    def _surprises(self, posterior: Posterior) -> bool:
        return posterior.regression.surprise() > self.calibration.at(posterior.pairs.worth)[2]

    def _expected_error(self, belief: Belief) -> float:
        """The mean squared error that the posterior expects on the training covariates."""
        normal = stream(0, "usual queries").standard_normal((_USUAL_QUERIES, self.whitening.dim))
        return float(belief.variances(normal @ self.whitening.root.T).mean())
