"""What a forecaster learns from training trajectories: its prior, and the size of its bounds."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from iclops.operators.bounds import relative, sizes_of
from iclops.operators.forecasting.forecaster import Conditioned, Forecaster
from iclops.operators.forecasting.prior import Prior
from iclops.operators.forecasting.smooth import Smooth
from iclops.operators.layout import Ends

log = logging.getLogger(__name__)

_MOST_STEPS = 10
_FEWEST_CASES = 10
_NOISES = 0.003, 0.03


def learned_prior(trajectories: Sequence[np.ndarray], pairs: int, ends: tuple[Ends, ...]) -> Prior:
    """From the equations that come close to explaining the first pairs of some trajectories.

    Those have the shape (frames, channels, grid…). Their true equations need not be known.
    """
    equations = []
    for frames in _reported(trajectories, "fitting the prior"):
        given = frames[: pairs + 1]
        if found := Conditioned(Forecaster(Prior({})), given[:-1], given[1:], ends).equation:
            fit, form = found.fit, found.fit.form
            is_close = fit.misfit < 0.003 * form.prompt.change.max() and not found.forcings
            # A forcing that varies can make a wrong equation fit.
            is_plain = not any(term.factors[2] for term in found.forcings)
            if (fit.explains or is_close) and is_plain and isinstance(form, Smooth):
                equations.append(dict(zip(form.terms, fit.coefficients, strict=True)))
    return Prior.learned(equations)


def calibration(
    forecaster: Forecaster,
    trajectories: Sequence[np.ndarray],
    lengths: Sequence[int],
    ends: tuple[Ends, ...],
    rng: np.random.Generator,
) -> dict[str, list[float]]:
    """For each regime, the median and the 95th percentile of the errors over the spreads.

    Other people's frames are harder, and so that serves as a 90% bound. Every second prompt gets
    noise.
    """
    ratios = defaultdict(list)
    for number, frames in enumerate(_reported(trajectories, "calibrating the bounds")):
        given, truth = np.split(frames.astype(np.float64), [rng.choice(lengths) + 1])
        share = np.exp(rng.uniform(*np.log(_NOISES))) * (number % 2)
        spreads = given.std(axis=(0, *range(2, given.ndim)), keepdims=True)
        given = given + share * spreads * rng.standard_normal(given.shape)
        truth = truth[:_MOST_STEPS]
        forecast = Conditioned(forecaster, given[:-1], given[1:], ends).forecast(len(truth))
        if np.isfinite(forecast.spread).all():
            errors = relative(sizes_of(forecast.frames - truth), truth)
            ratios[forecast.part.regime].append((errors / forecast.spread)[np.isfinite(errors)])
    enough = {regime: each for regime, each in ratios.items() if len(each) > _FEWEST_CASES}
    return {k: np.quantile(np.hstack(each), [0.5, 0.95]).tolist() for k, each in enough.items()}


def _reported(trajectories: Sequence[np.ndarray], doing: str) -> Iterator[np.ndarray]:
    for number, frames in enumerate(trajectories):
        if number % 10 == 0:
            log.info("%s, task %d of %d", doing, number + 1, len(trajectories))
        yield frames
