"""What papers on forecasting fields report. Each is a mean over the channels, which count alike."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from iclops.core.metric import Metric, Values
from iclops.operators.test_set import Forecast

_FLOOR = 1e-7  # The Well's
_CORRELATED = 0.8
BANDS = "low", "mid", "high"


class _Fields(NamedTuple):
    """Of shape (tasks, queries, channels, points), less their means, and 0 at masked points."""

    truth: np.ndarray
    error: np.ndarray
    bias: np.ndarray
    """The error's mean, (tasks, queries, channels)."""
    points: np.ndarray | int
    """The number of those that are not masked."""

    @property
    def variance(self) -> np.ndarray:
        return _squares(self.truth) / np.maximum(self.points - 1, 1)


def _fields(forecast: Forecast) -> _Fields:
    """An answer that has diverged has no error here."""
    shape = (*forecast.truth.shape[:2], int(np.prod(forecast.layout.grid)), -1)
    error = np.where(forecast.is_lost[..., None, None], 0, forecast.error.reshape(shape))
    truth, error = (
        np.ascontiguousarray(each.mT) for each in (forecast.truth.reshape(shape), error)
    )
    kept = 1 if forecast.mask is None else ~forecast.mask.reshape(*forecast.mask.shape[:2], 1, -1)
    count = shape[2] if forecast.mask is None else np.sum(kept, axis=-1)
    mean, bias = (each.sum(axis=-1) / count for each in (truth, error))
    return _Fields(truth - kept * mean[..., None], error - kept * bias[..., None], bias, count)


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", values, values)


def _averaged(measure: Callable[[_Fields], np.ndarray], forecast: Forecast) -> np.ndarray:
    values = measure(_fields(forecast)).mean(axis=2)
    return np.where(forecast.is_lost, np.inf, values).mean(axis=1)


def _vrmse(fields: _Fields) -> np.ndarray:
    squares = _squares(fields.error) / fields.points + fields.bias**2
    return np.sqrt(squares / (fields.variance + _FLOOR))


def _drift(fields: _Fields) -> np.ndarray:
    return np.abs(fields.bias) / np.sqrt(fields.variance + _FLOOR)


def _correlations(forecast: Forecast) -> np.ndarray:
    """For each task and query. Two constant fields agree, and one of them with no other."""
    truth, error, *_ = _fields(forecast)
    predicted, theirs = truth + error, _squares(truth)
    ours, products = _squares(predicted), np.einsum("...i,...i", predicted, truth)
    sizes = np.sqrt(ours) * np.sqrt(theirs)
    found = np.where(sizes > 0, products / np.where(sizes > 0, sizes, 1), ours == theirs)
    return np.where(forecast.is_lost, 0, found.mean(axis=2))


def _correlation_time(forecast: Forecast) -> Values:
    if forecast.whole is None:
        return None
    return np.cumprod(_correlations(forecast.whole) >= _CORRELATED, axis=1).sum(axis=1) * 1.0


def wavenumbers(grid: tuple[int, ...]) -> np.ndarray:
    """|k| of each mode of `fftn`, in radians a point."""
    each = np.meshgrid(*(2 * np.pi * np.fft.fftfreq(size) for size in grid), indexing="ij")
    return np.linalg.norm(each, axis=0)


@cache
def _bands(grid: tuple[int, ...]) -> np.ndarray:
    """The Well's three, as (modes, bands). Their ends are evenly spaced in log |k|."""
    ends = np.geomspace(2 * np.pi / max(grid), np.pi * np.sqrt(len(grid)) + 1e-6, len(BANDS) + 1)
    return np.eye(len(BANDS))[np.digitize(wavenumbers(grid).ravel(), ends[1:-1])]


def _spectrum(band: slice, forecast: Forecast) -> Values:
    from scipy.fft import fftn

    if forecast.layout.box:
        return None
    grid = forecast.layout.grid

    def power(values: np.ndarray) -> np.ndarray:
        modes = fftn(values.reshape(-1, *grid), axes=range(1, 1 + len(grid))).reshape(values.shape)
        return (modes.real**2 + modes.imag**2) @ _bands(grid)

    def errors(fields: _Fields) -> np.ndarray:
        true, missed = power(fields.truth), power(fields.error)
        whole = true.sum(axis=-1, keepdims=True)
        shares = missed / (true + _FLOOR * np.where(whole > 0, whole, np.prod(grid) ** 2.0))
        return np.sqrt(shares[..., band]).mean(axis=-1)

    return _averaged(errors, forecast)


VRMSE = Metric(
    "vrmse",
    "The Well's: √(mean (ŷ − y)² / (var y + 10⁻⁷)) for each frame and channel, and the mean of "
    "that. Predicting a field's own mean scores 1.",
    partial(_averaged, _vrmse),
    label="VRMSE",
)
SPECTRUM = Metric(
    "spectrum",
    "The mean of the errors in three bands of wavenumbers, in which fine detail counts as much as "
    "coarse.",
    partial(_spectrum, slice(None)),
    label="Error over the spectrum",
)
SPECTRUM_LOW, SPECTRUM_MID, SPECTRUM_HIGH = (
    Metric(
        f"spectrum_{name}",
        f"‖ŷ − y‖ / ‖y‖ within the {name} band of wavenumbers, without the mean.",
        partial(_spectrum, slice(place, place + 1)),
        label=f"Error in the {name} band",
        table=None,
    )
    for place, name in enumerate(BANDS)
)
DRIFT = Metric(
    "drift",
    "How far a channel's mean is from the true one, over the true field's standard deviation.",
    partial(_averaged, _drift),
    label="Drift of the mean",
)
CORRELATION = Metric(
    "correlation",
    "Pearson's correlation of the predicted field with the true one.",
    lambda forecast: _correlations(forecast).mean(axis=1),
    range=(-1, 1),
)
CORRELATION_TIME = Metric(
    "correlation_time",
    "The number of a rollout's steps before that correlation first falls below 0.8. It is at most "
    "the rollout's length.",
    _correlation_time,
    label="Steps until the correlation is lost",
)
