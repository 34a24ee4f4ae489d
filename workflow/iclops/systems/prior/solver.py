"""The trained model: answers, error bounds, and the best pair to add."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from iclops.core.scores import Errors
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
_ARITHMETIC = 5e-13
"""Noise below this share is that of float64, which the validation prompts had too."""
_GAUSSIAN = np.array([[1], [1.64]])
"""The most that a right posterior's estimate and bound need. A model keeps any excess over it."""
_SURPRISING = 0.25, 0.75
"""Where doubt begins and is complete, as shares of the way from a usual surprise to a warning."""
_UNEVEN_PROMPT, _UNEVEN_QUERY = (1.5, 2.5), (3, 5)
"""The same for `_unevenness`. That of one query varies more by chance."""


class Calibration(NamedTuple):
    """What validation prompts of some lengths showed. Model files store these fields by name."""

    lengths: np.ndarray
    median: np.ndarray
    """Of the true error over the posterior's own estimate."""
    ninetieth: np.ndarray
    """The 90th percentile of the same."""
    most_surprise: np.ndarray
    """A prompt that surprises more is unlike the training tasks."""
    usual_surprise: np.ndarray
    """The geometric mean. It is above 1 if the training tasks were few."""

    @classmethod
    def guessed(cls) -> Self:
        """For prompts unlike the validation ones."""
        return cls(*np.array([[1], [1], [3], [np.inf], [1]]))

    def at(self, length: int) -> list[float]:
        """The four figures at any length, interpolated on logarithmic scales."""
        known = np.log(self.lengths)
        return [float(np.exp(np.interp(np.log(length), known, np.log(row)))) for row in self[1:]]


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
        # Older files lack this figure. It is 1 if the prior is right.
        calibration = {"usual_surprise": np.ones_like(calibration["lengths"])} | calibration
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
        """The posterior's own error, times the calibrated factors as far as those apply.

        They say how far off it was on validation prompts, and may be far below 1. The less the
        prompt and the query are like those, the nearer the factors move to the guessed ones.
        """
        sizes = np.sqrt(self.whitening.squared_norms(query @ belief.operator.T))
        rounding = self.whitening.dim * np.finfo(float).eps * (sizes > 0)
        sizes = np.where(sizes > 0, sizes, 1)
        own = np.sqrt(belief.variances(query)) / sizes
        guessed = np.array(Calibration.guessed().at(1))[:2, None]
        least = guessed * rounding
        if self.cannot_explain(belief):  # its task may be more unlike than it shows
            guessed[1] *= 2
        if not isinstance(belief, Posterior) or belief.prior is not self.prior:
            return Errors(*np.maximum(guessed * own, least))

        # Each doubt runs from 0 to 1.
        of_inputs = np.interp(_unevenness(belief.leverages), _UNEVEN_PROMPT, (0, 1))
        of_prompt = max(of_inputs, self._doubt_of_task(belief))
        # The validation prompts had no noise but the stated one, so any other must not matter.
        noise = belief.pairs.noise_share
        of_noise = (noise > _ARITHMETIC) & (own < _NOISE_GAIN * noise)
        doubt = np.maximum(of_prompt, np.maximum(of_noise, self._doubt_of_queries(query)))

        measured = np.array(self.calibration.at(belief.pairs.worth))[:2, None]
        factors = measured * (guessed / np.minimum(measured, _GAUSSIAN)) ** doubt
        if of_inputs and not self.whitening.noise:
            # What the prior misses of unusual pairs may pass for noise, and stay in the answers.
            least = np.maximum(least, of_inputs * guessed * belief.misfits(query) / sizes)
        return Errors(*np.maximum(factors * own, least))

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

    def _doubt_of_task(self, posterior: Posterior) -> float:
        """A few pairs understate a shift, so this sets in well before a warning does."""
        most, usual = np.log(self.calibration.at(posterior.pairs.worth)[2:])
        way = (np.log(posterior.regression.surprise()) - usual) / max(most - usual, 1e-9)
        return float(np.interp(way, _SURPRISING, (0, 1)))

    def _doubt_of_queries(self, query: np.ndarray) -> np.ndarray:
        squares = (query @ self.whitening.whitener.T) ** 2
        leverages = squares / squares.sum(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        return np.interp(_unevenness(leverages), _UNEVEN_QUERY, (0, 1))

    def _expected_error(self, belief: Belief) -> float:
        """The mean squared error that the posterior expects on the training covariates."""
        return float(belief.variances(self._usual_queries).mean())

    @cached_property
    def _usual_queries(self) -> np.ndarray:
        normal = stream(0, "usual queries").standard_normal((_USUAL_QUERIES, self.whitening.dim))
        return normal @ self.whitening.root.T


def _unevenness(leverages: np.ndarray) -> np.ndarray:
    """How much a span favours some whitened coordinates, from its projector's diagonal.

    This is the diagonal's variance over its mean for a span of training covariates, whose entries
    follow a beta law. So it is about 1 for those, and d/2 + 1 for unit vectors.
    """
    share = leverages.mean(axis=-1)
    usual = 2 * share * (1 - share) / (leverages.shape[-1] + 2)
    return np.asarray(leverages.var(axis=-1) / usual.clip(1e-12))
