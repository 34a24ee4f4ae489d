"""A trained model of operators."""

import warnings
from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.core.stored import Answer
from iclops.io.functions import Functions, labelled_functions
from iclops.io.in_memory import as_array, like
from iclops.io.missing import refuse_blank_end
from iclops.operators.bounds import network_errors
from iclops.operators.rollouts import BLOWN_UP, roll_out
from iclops.operators.tasks import Predict
from iclops.operators.trained.given_functions import checked, fitted_to
from iclops.operators.trained.prompted import Prompted, TrainedOnFrames

_LARGE_ERROR = 0.05
_LITTLE_GAIN = 0.5  # the share of the change between two frames that an error may be
_ROUNDING = 1e-5  # of the values' range
_MOST_LEFT_OUT = 8


class TrainedOperator(TrainedOnFrames):
    def solve(self, inputs: Any, outputs: Any, query: Any) -> Any:
        """Predict the output for each input in `query`, from a prompt of one operator's pairs.

        Each array has the shape (count, points…), and `query` may be a single function. The model
        is checked on the prompt, with a warning if its estimated error is large.
        """
        query_axes = query.ndim if hasattr(query, "ndim") else as_array("query", query).ndim
        is_single = query_axes == len(self.layout.input_shape)
        asked = self._given("query", _as_one_of_several(query) if is_single else query)
        answer = solve(self, *self._pairs(inputs, outputs), asked).values
        return like(query, answer[0] if is_single else answer)

    @property
    def points(self) -> int:
        return prod(self.layout.grid)

    def prompted(
        self, frames: Functions, others: Sequence[Functions], ends: Any, given: Any = None
    ) -> Prompted:
        if not self.layout.evolves:
            raise IclopsError(f"{self.path} was trained on pairs, not on trajectories; use solve")
        if others or ends is not None:
            raise IclopsError(f"{self.path} is a network, which takes one trajectory and no ends")
        return _Prompted(self, checked(self, frames, self.layout.input_shape), given)

    def _frames(self, name: str, value: Any) -> Functions:
        return self._given(name, value, True)

    def estimated_error(self, inputs: Any, outputs: Any) -> float | None:
        """The relative error on this prompt's own pairs, each predicted from the others."""
        x, y = _prompt(self, *self._pairs(inputs, outputs))
        return _check(self, fitted_to(self, x, y), x.values, y.values)[0]

    def _pairs(self, inputs: Any, outputs: Any) -> tuple[Functions, Functions]:
        return self._given("inputs", inputs), self._given("outputs", outputs)

    def _given(self, name: str, value: Any, in_time: bool = False) -> Functions:
        if hasattr(value, "columns") or hasattr(value, "to_dataset"):
            return labelled_functions(name, value, self.points, in_time)
        return Functions(name, as_array(name, value))


def _as_one_of_several(function: Any) -> Any:
    """A row of a DataFrame keeps its names, and a DataArray its coordinates."""
    if hasattr(function, "coords"):
        return function.expand_dims("pair")
    if hasattr(function, "iloc") and function.ndim == 1:
        return function.to_frame().T.reset_index(drop=True).infer_objects()
    return as_array("query", function)[None]


def solve(
    model: TrainedOperator, inputs: Functions, outputs: Functions, query: Functions
) -> Answer:
    x, y = _prompt(model, inputs, outputs)
    asked = checked(model, query.like(inputs), model.layout.input_shape, x).values
    if asked.shape[1:] != x.values.shape[1:]:
        raise IclopsError(
            f"{query.where} has functions of shape {asked.shape[1:]}, and {x.where} of "
            f"{x.values.shape[1:]}"
        )
    predict = fitted_to(model, x, y)
    answer = predict(x.values[None], y.values[None], asked[None])[0].astype(np.float64)
    if not np.isfinite(answer).all():
        raise IclopsError("the answer is not finite: the values are far larger than in training")
    return Answer(y.as_given(answer), y.names, _warn_if_poor(model, predict, x.values, y.values))


class _Prompted(Prompted):
    """The given frames are the prompt throughout, and each prediction is the next query."""

    method = "network"

    def __init__(self, model: TrainedOperator, frames: Functions, given: Any) -> None:
        super().__init__(frames, len(model.layout.grid), given)
        if len(values := frames.values) < 2:
            raise IclopsError(f"{frames.where} has one frame, and a rollout needs at least two")
        refuse_blank_end(values, lambda frame: f"{frames.where}, frame {frame + 1}")
        x, y = values[:-1], values[1:]
        self._predict = fitted_to(model, Functions(frames.where, x), Functions(frames.where, y))
        _warn_if_poor(model, self._predict, x, y)

    def _forecast(self, steps: int, start: np.ndarray | None) -> tuple[np.ndarray, Errors]:
        given = self.frames.values[None]
        first = given[:, -1:] if start is None else start[None, None]
        limit = BLOWN_UP * max(np.abs(given).max(), np.abs(first).max()) + 1e-30
        future = roll_out(partial(self._predict, given[:, :-1], given[:, 1:]), first, steps, limit)
        frames = np.concatenate([first, future], axis=1)
        errors = network_errors(self._predict, given[:, :-1], given[:, 1:], frames, self.axes)
        return future[0].astype(np.float64), Errors(*np.array(errors)[:, 0])


def _prompt(
    model: TrainedOperator, inputs: Functions, outputs: Functions
) -> tuple[Functions, Functions]:
    layout = model.layout
    x = checked(model, inputs, layout.input_shape)
    y = checked(model, outputs.like(inputs), layout.output_shape, x)
    if x.values.shape[: 1 + len(layout.grid)] != y.values.shape[: 1 + len(layout.grid)]:
        raise IclopsError(
            f"the pairs are ragged: {x.where} has the shape {x.values.shape}, and {y.where} "
            f"{y.values.shape}"
        )
    if x.ids is not None and y.ids is not None:
        are_the_same = np.array_equal(np.sort(x.ids), np.sort(y.ids))
        if are_the_same and (x.ids != y.ids).any():
            raise IclopsError(f"{y.where} has the rows of {x.where} in another order; sort both")
    return x, y


def _check(
    model: TrainedOperator, predict: Predict, x: np.ndarray, y: np.ndarray
) -> tuple[float | None, float]:
    """The error on pairs left out in turn, relative to their outputs and to their changes."""
    if len(x) < 2:
        return None, 0.0
    # Of consecutive frames only the last pair is left out, since each other's answer is an input.
    is_chain = model.layout.evolves and np.array_equal(x[1:], y[:-1])
    left_out = np.arange(len(x))[-1 if is_chain else -_MOST_LEFT_OUT :]
    others = np.array([np.delete(np.arange(len(x)), pair) for pair in left_out])
    predicted = predict(x[others], y[others], x[left_out, None])[:, 0]
    truth = y[left_out]
    change = truth - x[left_out] if model.layout.evolves else np.zeros_like(truth)
    errors, sizes, changes = (
        np.linalg.norm(each.reshape(-1, model.layout.output_channels), axis=0)
        for each in (predicted - truth, truth, change)
    )
    # The worst channel counts, since a small one would vanish in a sum. One that is 0 cannot.
    error, over_change = (
        np.max(errors / np.where(each > 0, each, np.inf)) for each in (sizes, changes)
    )
    return float(error), float(over_change)


def _warn_if_poor(
    model: TrainedOperator, predict: Predict, x: np.ndarray, y: np.ndarray
) -> float | None:
    error, over_change = _check(model, predict, x, y)
    advice = "The task may be unlike those of its training, or the pairs too few"
    if error is None:
        warnings.warn("the error cannot be estimated from a single pair", stacklevel=4)
    elif not error <= _LARGE_ERROR:
        warnings.warn(
            f"the estimated error is {error:.0%}, from leaving out a pair. {advice}", stacklevel=4
        )
    elif over_change > _LITTLE_GAIN and error * np.abs(y).max() > _ROUNDING * np.ptp(y):
        warnings.warn(
            f"the estimated error of a step is {over_change:.0%} of the change between two frames, "
            f"so a forecast gains little on repeating the last frame. {advice}",
            stacklevel=4,
        )
    return error
