"""Methods that need no training, on the same prompts as the models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from iclops.core.scores import own_answer
from iclops.operators.layout import Layout
from iclops.operators.tasks import Learner, Predictor

_WIDTHS = (0.5, 1.0, 2.0, 4.0, 16.0, 64.0)
_PENALTIES = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)


def learner_of(predict: Predictor) -> Learner:
    return lambda inputs, outputs: partial(predict, inputs, outputs)


def last_frame(inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
    return query


def nearest_pair(inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
    nearest = _squared_distances(query, inputs).argmin(axis=2)
    return outputs[np.arange(len(outputs))[:, None], nearest]


@dataclass(frozen=True)
class KernelRidge:
    """Regression with a Gaussian kernel and a constant term. A wide kernel makes it affine."""

    width: float
    """The kernel's width, in units of the root mean square of the prompt's inputs."""
    penalty: float
    of_change: bool
    """Whether it fits the change from frame to frame, in place of the next frame."""

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        targets = _flat(outputs - inputs if self.of_change else outputs)
        scale = np.square(_flat(inputs)).sum(axis=2).mean(axis=1)[:, None, None] + 1e-300

        def kernel(points: np.ndarray) -> np.ndarray:
            # With a constant term, taking 1 away changes nothing, and it keeps the digits.
            distances = _squared_distances(points, inputs) / scale
            return self.width**2 * np.expm1(-distances / (2 * self.width**2))

        count, pairs = inputs.shape[:2]
        bordered = np.ones((count, pairs + 1, pairs + 1))
        bordered[:, :-1, :-1] = kernel(inputs) + self.penalty * np.eye(pairs)
        bordered[:, -1, -1] = 0
        sides = np.pad(kernel(query), [(0, 0), (0, 0), (0, 1)], constant_values=1)
        weights = np.linalg.solve(bordered, sides.mT)[:, :-1].mT
        fitted = (weights @ targets).reshape(*query.shape[:2], *outputs.shape[2:])
        return query + fitted if self.of_change else fitted


def tuned_kernel_ridge(
    layout: Layout, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray, truth: np.ndarray
) -> KernelRidge:
    """The settings with the least mean absolute error on these prompts of training tasks."""
    choices = product(_WIDTHS, _PENALTIES, [False, True] if layout.evolves else [False])
    return min(
        (KernelRidge(*choice) for choice in choices),
        key=lambda method: np.abs(method(inputs, outputs, query) - truth).mean(),
    )


def task_by_task(name: str, function: Callable[..., np.ndarray]) -> Predictor:
    """A user's `function(inputs, outputs, query)`, which sees one task at a time."""

    def predict(inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        predicted = np.empty((*query.shape[:2], *outputs.shape[2:]))
        for task in range(len(query)):
            arguments = inputs[task], outputs[task], query[task]
            predicted[task] = own_answer(name, function, arguments, predicted.shape[1:])
        return predicted

    return predict


def _flat(functions: np.ndarray) -> np.ndarray:
    return functions.reshape(*functions.shape[:2], -1).astype(np.float64)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centre = _flat(second).mean(axis=1, keepdims=True)
    a, b = _flat(first) - centre, _flat(second) - centre
    squares = np.square(a).sum(axis=2)[:, :, None] + np.square(b).sum(axis=2)[:, None]
    return np.maximum(squares - 2 * a @ b.mT, 0)
