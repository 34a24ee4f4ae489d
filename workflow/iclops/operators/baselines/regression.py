"""Regression on the prompt's pairs."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.operators.layout import Layout
from iclops.operators.tasks import Map
from iclops.operators.test_set import Protocol, Trial, on_prompt
from iclops.operators.training_set import TrainingSet

_WIDTHS = (0.5, 1.0, 2.0, 4.0, 16.0, 64.0)
_PENALTIES = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
_TUNING_TASKS, _TUNING_VALUES = 200, 2**21


class NearestPair(Baseline):
    """The output of the pair whose input is nearest to the query."""

    name, label, rank, default = "nearest_pair", "Nearest pair", 30, True

    def fit(self, training: TrainingSet) -> Predictor:
        return on_prompt(nearest_pair)


class TunedKernelRidge(Baseline):
    """Regression on the prompt with a Gaussian kernel. Its width and penalty are chosen on training
    tasks, for each prompt length and type."""

    name, label, rank, default = "kernel_ridge", "Kernel ridge", 40, True

    def fit(self, training: TrainingSet) -> Predictor:
        tasks = training.tasks
        count = min(_TUNING_TASKS, max(4, _TUNING_VALUES // tasks.inputs[0].size))

        @cache
        def tuned(group: str, length: int) -> KernelRidge:
            """A held-out group is tuned on all others."""
            numbers = np.flatnonzero((tasks.groups == group) | (group not in tasks.groups))
            length = min(length, tasks.pairs - 1)
            questions = Protocol(length, None).questions(tasks, numbers[:count], length)
            return tuned_kernel_ridge(training.layout, *questions)

        def answer(trial: Trial) -> Map:
            inputs, outputs = trial.questions[:2]
            return partial(tuned(trial.group, inputs.shape[1]), inputs, outputs)

        return Predictor(answer)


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


def _flat(functions: np.ndarray) -> np.ndarray:
    return functions.reshape(*functions.shape[:2], -1).astype(np.float64)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centre = _flat(second).mean(axis=1, keepdims=True)
    a, b = _flat(first) - centre, _flat(second) - centre
    squares = np.square(a).sum(axis=2)[:, :, None] + np.square(b).sum(axis=2)[:, None]
    return np.maximum(squares - 2 * a @ b.mT, 0)
