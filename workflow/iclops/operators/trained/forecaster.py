"""A trained model that fits an equation to the frames, on their own grid."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log
from iclops.core.scores import Errors
from iclops.io.functions import Functions
from iclops.io.missing import refuse_blank_end
from iclops.operators.forecasting.ends import joins_smoothly
from iclops.operators.forecasting.forecaster import MOST_FRAMES, Conditioned
from iclops.operators.forecasting.text import ends_text, equation_text, units_text
from iclops.operators.layout import (
    FEWEST_POINTS,
    Ends,
    channels_first,
    channels_last,
    for_each_axis,
    grid_fault,
)
from iclops.operators.trained.given_functions import check_numbers
from iclops.operators.trained.prompted import Prompted, TrainedOnFrames

_FEWEST_FRAMES = 3
_SECONDS: dict[str, float] = {"days": 86400, "hours": 3600, "minutes": 60, "s": 1}
_SECONDS |= {"milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}
_FAILURES = {
    "still": "its frames do not change. Take frames from a time at which they do, or farther apart",
    "slow": "its frames do not change beyond their noise. Take them farther apart, as with "
    "--take 0::10",
    "noise": "neighbouring points are unrelated, as in noise. Use a finer grid, and check the "
    "order of the axes",
    "far apart": "its frames are too far apart in time to identify anything. Save them more often",
    "no start": "they can be continued, but one frame does not tell what follows it, as with a "
    "wave whose velocity is not given. Give that as a further channel",
    "unknown": "nothing here forecasts its last frame clearly better than repeating the one "
    "before. Give more frames, or any further fields that act on these",
}
_PARTS = {
    "linear": "No equation in the library fits as well as a linear map of each mode",
    "network": "No equation in the library fits as well as the network",
    "last frame": "Nothing can be fitted, so the frame is repeated",
}


class TrainedForecaster(TrainedOnFrames):
    points = None

    def prompted(
        self, frames: Functions, others: Sequence[Functions], ends: Any, given: Any = None
    ) -> Prompted:
        if frames.known:
            raise IclopsError(
                f"a model that fits an equation takes no {min(frames.known)}. It reads the times "
                "and places from the frames, if those are a DataArray, a DataFrame or a file"
            )
        frames, axes = _checked(frames)
        if ends is None and not any(frames.directions) and _has_time_last(frames.values):
            raise IclopsError(
                f"{frames.where}: its first axis seems to be a periodic grid, and not time. Put "
                "the frames first, or give --axes x,time. If it is time, state the ends"
            )
        trajectories = [*(_alike(each, frames, axes) for each in others), frames.values]
        if (count := sum(map(len, trajectories))) > MOST_FRAMES:
            if others:
                raise IclopsError(
                    f"several trajectories may have {MOST_FRAMES} frames, not {count}"
                )
            log.info("%s: the last %d of its %d frames are used", frames.where, MOST_FRAMES, count)
        ends = _ends(self.description["model"]["ends"] if ends is None else ends, axes)
        values = [channels_first(each, axes) for each in trajectories]
        inputs, outputs = (np.vstack([each[part] for each in values]) for part in np.s_[:-1, 1:])
        space = frames.labels(axes).space
        aspect = abs(space[-1].step / space[0].step)
        read = Conditioned(self.forecaster(), inputs, outputs, ends, aspect)
        return _Prompted(read, frames, axes, given)


def _checked(frames: Functions) -> tuple[Functions, int]:
    """With rising coordinates; and the number of the grid's axes."""
    values, where = frames.values, frames.where
    # In a bare array, an axis that is too short for a grid holds channels.
    axes = len(frames.directions) or 1 + (values.ndim > 2 and values.shape[2] >= FEWEST_POINTS)
    if values.ndim - axes not in (1, 2) or not values.size:
        raise IclopsError(
            f"{where}: expected the shape (frames, x), or (frames, x, y), with any channels last, "
            f"and got {values.shape}"
        )
    if len(values) < _FEWEST_FRAMES:
        raise IclopsError(
            f"{where}: a forecast needs at least {_FEWEST_FRAMES} consecutive frames, and it has "
            f"{len(values)}. Six are better"
        )
    grid = values.shape[1 : 1 + axes]
    if fault := grid_fault(grid, values[0].size // np.prod(grid)):
        taken = f"Its shape {values.shape} is taken to have the frames first"
        raise IclopsError(f"{where}: {fault}. {taken}")
    frames = replace(frames, values=values.astype(np.float64)).along((1,) * axes)
    check_numbers(frames)
    refuse_blank_end(frames.values, lambda frame: f"{where}, frame {frame + 1}")
    return frames, axes


def _alike(other: Functions, frames: Functions, axes: int) -> np.ndarray:
    def described(each: Functions) -> tuple[object, ...]:
        labels = each.labels(axes)
        interval = labels.time.step * (_SECONDS[labels.time.units] if have_units else 1)
        steps = [f"{step:.4g}" for step in (interval, *(axis.step for axis in labels.space))]
        return each.values.shape[1:], labels.channels[1:], steps

    other, its_axes = _checked(other)
    have_units = {other.labels(its_axes).time.units, frames.labels(axes).time.units} <= {*_SECONDS}
    if its_axes != axes or described(other) != described(frames):
        raise IclopsError(
            f"{other.where} must have the grid, the channels and the step in time of {frames.where}"
        )
    return other.values


def _has_time_last(values: np.ndarray) -> bool:
    if values.ndim > 2 or len(values) < 2 * FEWEST_POINTS:
        return False
    return joins_smoothly(values.T) and not joins_smoothly(values) and len(values) > values.shape[1]


def _ends(given: Any, axes: int) -> tuple[Ends, ...]:
    names = given.replace(",", " ").split() if isinstance(given, str) else given
    ends: list[Any] = [str(name).lower() for name in np.ravel(names)]
    if not (set(ends) <= set(get_args(Ends)) and 1 <= len(ends) <= axes):
        raise IclopsError(
            "ends must be periodic, fixed (Dirichlet), free (no flux), walls (either) or auto, or "
            f"one of those for each axis, not {given!r}"
        )
    return for_each_axis(ends, axes)


class _Prompted(Prompted):
    def __init__(self, read: Conditioned, frames: Functions, axes: int, given: Any) -> None:
        super().__init__(frames, axes, given)
        self._read, self._labels = read, frames.labels(axes)
        self.method, self.is_useful = read.best().name, not read.failure()
        self.equation, self.units = self.equation_of(False), units_text(self._labels)

    def equation_of(self, restarts: bool) -> str | None:
        is_used = self._read.best(restarts).name == "equation"
        return equation_text(self._read, self._labels) if is_used else None

    def describe(self, restarts: bool) -> list[str]:
        read, equation = self._read, self.equation_of(restarts)
        if equation:
            lines = ["Equation: " + equation.replace("\n", "\n          ")]
            lines.append(f"Units: {self.units}")
            if (found := read.equation) and not found.fit.explains:
                share = float(f"{100 * found.fit.misfit / found.prompt.change.max():.2g}")
                lines.append(
                    f"Misfit: {share:g}% of the change between frames, so it is approximate"
                )
        else:
            lines = [_PARTS[read.best(restarts).name]]
        lines.append(f"Ends: {ends_text(read)}")
        if not read.prompt.is_clean:
            noise = float(f"{100 * np.sqrt(read.prompt.noise.max()):.2g}")
            lines.append(f"Noise: {noise:g}% of the spread, which the forecast and its errors omit")
        return lines

    def _check_use(self, restarts: bool) -> None:
        if failure := self._read.failure(restarts):
            raise IclopsError(
                f"{self.frames.where} gets no forecast: {_FAILURES[failure]}. To have one all the "
                "same, give --force, or force=True"
            )

    def _forecast(self, steps: int, start: np.ndarray | None) -> tuple[np.ndarray, Errors]:
        state = None if start is None else channels_first(start[None], self.axes)[0]
        forecast = self._read.forecast(steps, state)
        if forecast.breaks_ends:
            ends = ends_text(self._read)
            warnings.warn(f"the start does not fit the frames' ends, where {ends}", stacklevel=4)
        if self.is_useful and len(lost := np.flatnonzero(np.isinf(forecast.spread))):
            warnings.warn(
                f"the forecast runs away at step {lost[0] + 1}, so from there on it repeats the "
                "frame before, and has no bound",
                stacklevel=4,
            )
        return channels_last(forecast.frames, self.frames.values.shape[1:]), forecast.errors
