"""A trained model of operators."""

import warnings
from functools import cached_property, partial
from typing import Any

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.missing import check_values
from iclops.common.notes import log
from iclops.common.weights import section
from iclops.operators.layout import Layout
from iclops.operators.model import MOST_PAIRS, OperatorModel
from iclops.operators.predicting import NetworkPredictor
from iclops.operators.rollouts import BLOWN_UP, check_steps, roll_out
from iclops.operators.tasks import Predictor
from iclops.operators.views import averaged
from iclops.trained.arrays import as_array, like
from iclops.trained.stored import Answer, StoredModel

_LARGE_ERROR = 0.05
_LITTLE_GAIN = 0.5  # the share of the change between two frames that an error may be
_MOST_LEFT_OUT = 8
_COARSEST = 8

Named = tuple[str, Any]
"""An array, with the name of the argument or file that it came from."""


class TrainedOperator(StoredModel):
    @cached_property
    def layout(self) -> Layout:
        stored = self.description["layout"]
        return Layout(**stored | {"grid": tuple(stored["grid"])})

    def solve(self, inputs: Any, outputs: Any, query: Any) -> Any:
        """Predict the output for each input in `query`, from a prompt of one operator's pairs.

        Each array has the shape (count, points…), and `query` may be a single function. The model
        is checked on the prompt, with a warning if its estimated error is large.
        """
        answer = solve(self, ("inputs", inputs), ("outputs", outputs), ("query", query))
        return like(query, answer.values)

    def rollout(self, frames: Any, steps: int) -> Any:
        """The next `steps` frames after these consecutive ones, of shape (count, points…).

        The given frames are the prompt throughout, and each prediction is the next query.
        """
        return like(frames, rollout(self, ("frames", frames), steps).values)

    def estimated_error(self, inputs: Any, outputs: Any) -> float | None:
        """The relative error on this prompt's own pairs, each predicted from the others."""
        return _check(self, *_prompt(self, ("inputs", inputs), ("outputs", outputs)))[0]

    @cached_property
    def _trained(self) -> Predictor:
        return predictor_of(self, "weights", average_views=True)


def predictor_of(model: TrainedOperator, stage: str, average_views: bool) -> Predictor:
    """The stage `weights` is the trained model, and `start` the same before training."""
    settings, about = OperatorModel.stored(model.description["model"]), model.description
    weights = section(stage, model._arrays)
    predict = NetworkPredictor.restore(settings, model.layout, weights, about["sees_pairs"])
    return averaged(predict, model.layout, about["symmetries"] if average_views else ())


def solve(model: TrainedOperator, inputs: Named, outputs: Named, query: Named) -> Answer:
    predict, x, y = _prompt(model, inputs, outputs)
    asked = as_array(*query)
    is_single = asked.ndim == len(model.layout.input_shape)
    asked = _functions(
        model, query[0], asked[None] if is_single else asked, model.layout.input_shape
    )
    if asked.shape[1:] != x.shape[1:]:
        raise IclopsError(
            f"{query[0]} has functions of shape {asked.shape[1:]}, and {inputs[0]} of {x.shape[1:]}"
        )
    answer = predict(x[None], y[None], asked[None])[0].astype(np.float64)
    if not np.isfinite(answer).all():
        raise IclopsError("the answer is not finite: the values are far larger than in training")
    error = _warn_if_poor(model, predict, x, y)
    return Answer(answer[0] if is_single else answer, estimated_error=error)


def rollout(model: TrainedOperator, frames: Named, steps: int) -> Answer:
    if not model.layout.evolves:
        raise IclopsError(f"{model.path} was trained on pairs, not on trajectories; use solve")
    check_steps(steps)
    name, given = frames[0], _functions(model, *frames, model.layout.input_shape)
    if len(given) < 2:
        raise IclopsError(f"{name} has one frame, and a rollout needs at least two")
    predict, x, y = _prompt(model, (name, given[:-1]), (name, given[1:]))
    error, limit = _warn_if_poor(model, predict, x, y), BLOWN_UP * np.abs(given).max() + 1e-30
    future = roll_out(partial(predict, x[None], y[None]), given[None, -1:], steps, limit)
    return Answer(future[0].astype(np.float64), estimated_error=error)


def _functions(model: TrainedOperator, name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Finite functions that have this shape, or can be resampled to it."""
    array, axes = as_array(name, value).astype(np.float64), len(model.layout.grid)
    if array.ndim == len(shape) + 2 and array.shape[-1] == 1:
        array = array[..., 0]
    expected = f"(count, {', '.join(map(str, shape))})"
    if array.shape[1:] != shape and array.shape[:-1] == shape:
        raise IclopsError(
            f"{name}: expected the shape {expected}, and {array.shape} seems to have its axes in "
            "another order"
        )
    if array.ndim != len(shape) + 1 or array.shape[1 + axes :] != shape[axes:] or not array.size:
        raise IclopsError(f"{name}: expected the shape {expected}, and got {array.shape}")
    if (grid := array.shape[1 : 1 + axes]) != model.layout.grid:
        if not model.layout.periodic:
            raise IclopsError(
                f"{name} has a grid of {_sizes(grid)} points, and the model one of "
                f"{_sizes(model.layout.grid)}. Only a periodic grid is resampled, since the places "
                "of another's points are not known"
            )
        if min(grid) < _COARSEST:
            raise IclopsError(
                f"{name}: expected the shape {expected}, and {array.shape} is too coarse"
            )
    each = array[0].size
    check_values(
        array.reshape(-1, 1), lambda at, _: f"{name}, row {at // each + 1}, value {at % each + 1}"
    )
    return array


def _prompt(
    model: TrainedOperator, inputs: Named, outputs: Named
) -> tuple[Predictor, np.ndarray, np.ndarray]:
    """The model as it applies to the prompt's grid, and the prompt's arrays."""
    layout = model.layout
    x = _functions(model, *inputs, layout.input_shape)
    y = _functions(model, *outputs, layout.output_shape)
    if x.shape[: 1 + len(layout.grid)] != y.shape[: 1 + len(layout.grid)]:
        raise IclopsError(
            f"the pairs are ragged: {inputs[0]} has the shape {x.shape}, and {outputs[0]} {y.shape}"
        )
    if len(x) > MOST_PAIRS:
        raise IclopsError(f"{inputs[0]} gives {len(x):,} pairs, over the limit of {MOST_PAIRS}")
    if (grid := x.shape[1 : 1 + len(layout.grid)]) == layout.grid:
        return model._trained, x, y
    from iclops.operators.resampling import OnAnyGrid

    log.warning(
        "%s: its grid of %s points is resampled to the model's %s, as one period, and back",
        *(inputs[0], _sizes(grid), _sizes(layout.grid)),
    )
    return OnAnyGrid(model._trained, layout.grid), x, y


def _sizes(grid: tuple[int, ...]) -> str:
    return " × ".join(map(str, grid))


def _check(
    model: TrainedOperator, predict: Predictor, x: np.ndarray, y: np.ndarray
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
    model: TrainedOperator, predict: Predictor, x: np.ndarray, y: np.ndarray
) -> float | None:
    error, over_change = _check(model, predict, x, y)
    advice = "The task may be unlike those of its training, or the pairs too few"
    if error is None:
        warnings.warn("the error cannot be estimated from a single pair", stacklevel=4)
    elif not error <= _LARGE_ERROR:
        warnings.warn(
            f"the estimated error is {error:.0%}, from leaving out a pair. {advice}", stacklevel=4
        )
    elif over_change > _LITTLE_GAIN and error > 1e-5:
        warnings.warn(
            f"the estimated error of a step is {over_change:.0%} of the change between two frames, "
            f"so a forecast gains little on repeating the last frame. {advice}",
            stacklevel=4,
        )
    return error
