"""The trained model: answers, error bounds, and the best pair to add."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from iclops.core.streams import stream
from iclops.core.weights import Arrays, prefixed, section
from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Belief, Determined, Posterior
from iclops.systems.prior.prior import Prior
from iclops.systems.prompts import Prompts

_USUAL_QUERIES = 32
_EXACT = 1e-9
"""An expected relative error below this cannot be improved on."""
_NOISE_ROUNDS = 3
_NOISE_GAIN = 1000
"""An error that is this many times the pairs' noise has other causes."""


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
        """For prompts unlike the validation ones. A Gaussian error would need 1.64 at most."""
        return cls(*np.array([[1], [1], [3], [np.inf]]))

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
        """Of the beliefs that the pairs allow, the one that expects the least error."""
        is_determined = pairs.rank == self.whitening.dim and not self.whitening.noise
        if is_determined and pairs.length > pairs.rank:  # the further pairs check the others
            exact = Determined(self.whitening, pairs)
            if self.usual_error(exact) < _EXACT:
                return exact
        first = Posterior(self.prior, self.whitening, pairs)
        for _ in range(0 if self.whitening.noise else _NOISE_ROUNDS):
            if (noise := first.hidden_noise()) is None:
                break
            first = Posterior(self.prior, self.whitening, first.pairs.noisier(noise))
        beliefs: list[Belief] = [first]
        if self.spare and self._surprises(first):
            beliefs.append(Posterior(self.spare, self.whitening, first.pairs))
        if is_determined:
            exact = Determined(self.whitening, first.pairs, rejected=first)
            # A prior that is surprised is no judge of the noise, and must not overrule the pairs.
            trusted = pairs if self._surprises(first) else first.pairs
            if not trusted.noise.any() and pairs.length == pairs.rank:
                return exact
            beliefs.insert(0, replace(exact, pairs=trusted))
        return min(beliefs, key=self._expected_error) if beliefs[1:] else first

    def errors(self, belief: Belief, query: np.ndarray) -> Errors:
        sizes = np.sqrt(self.whitening.squared_norms(query @ belief.operator.T))
        own = np.sqrt(belief.variances(query)) / np.where(sizes > 0, sizes, 1)
        factors = np.array(Calibration.guessed().at(1))[:2, None]
        if isinstance(belief, Posterior) and belief.prior is self.prior:
            measured = np.array(self.calibration.at(belief.pairs.worth))[:2, None]
            # The validation prompts had no noise but the stated one, so any other must not matter.
            is_alike = own >= _NOISE_GAIN * belief.pairs.noise_share
            factors = np.where(is_alike, measured, np.maximum(measured, factors))
        return Errors(*(factors * own))

    def usual_error(self, belief: Belief) -> float:
        """The root mean square error that it expects on the training covariates, as a share."""
        size = self.whitening.squared_norms(self._usual_queries @ belief.operator.T).mean()
        return float(np.sqrt(self._expected_error(belief) / size))

    def cannot_explain(self, belief: Belief) -> bool:
        """Whether the pairs are unlike any that the prior expects, and nothing else checks them."""
        if isinstance(belief, Posterior):
            return belief.prior is not self.prior or self._surprises(belief)
        is_checked = belief.pairs.length > belief.pairs.rank
        return not is_checked and belief.rejected is not None and self._surprises(belief.rejected)

    def most_informative(self, belief: Belief, candidates: np.ndarray) -> int:
        """The candidate that leaves the least expected error, once its solution joins the prompt.

        A Gaussian posterior's spread does not depend on the labels, so the predicted solution can
        stand in for the true one.
        """
        prior, errors = belief.prior if isinstance(belief, Posterior) else self.prior, []
        for x in candidates:
            pairs = belief.pairs.with_pair(x, belief.operator @ x, self.whitening.root)
            errors.append(self._expected_error(Posterior(prior, self.whitening, pairs)))
        return int(np.argmin(errors))

    def _surprises(self, posterior: Posterior) -> bool:
        return posterior.regression.surprise() > self.calibration.at(posterior.pairs.worth)[2]

    def _expected_error(self, belief: Belief) -> float:
        """The mean squared error that the posterior expects on the training covariates."""
        return float(belief.variances(self._usual_queries).mean())

    @cached_property
    def _usual_queries(self) -> np.ndarray:
        normal = stream(0, "usual queries").standard_normal((_USUAL_QUERIES, self.whitening.dim))
        return normal @ self.whitening.root.T
