"""Regression on the prompt's pairs."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import product, starmap

import numpy as np

from iclops.core.baseline import Baseline
from iclops.core.scoring import Predictor
from iclops.core.streams import stream
from iclops.operators.batch import Batch
from iclops.operators.resampling import answers_on_grid, on_grid
from iclops.operators.tasks import Map
from iclops.operators.test_set import Protocol, Trial, learning
from iclops.operators.training_set import TrainingSet

_WIDTHS = (0.5, 1.0, 2.0, 4.0, 16.0, 64.0)
_PENALTIES = (1e-8, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
_TUNING_TASKS, _TUNING_VALUES = 200, 2**21
_TUNING_POINTS = 256  # of each function, at which errors are measured


class NearestPair(Baseline):
    """The output of the pair whose input is nearest to the query."""

    name, label, rank, default = "nearest_pair", "Nearest pair", 30, True

    def fit(self, training: TrainingSet) -> Predictor:
        return learning(
            lambda trial: partial(nearest_pair, trial.questions.inputs, trial.questions.outputs)
        )


class TunedKernelRidge(Baseline):
    """Regression on the prompt with a Gaussian kernel. Its width and penalty are chosen on training
    tasks, for each prompt length and type."""

    name, label, rank, default = "kernel_ridge", "Kernel ridge", 40, True

    def fit(self, training: TrainingSet) -> Predictor:
        @cache
        def tuned(name: str, group: str, length: int) -> KernelRidge:
            """A held-out group is tuned on all others."""
            tasks = (part := training.parts[name]).tasks
            count = min(_TUNING_TASKS, max(4, _TUNING_VALUES // tasks.inputs[0].size))
            numbers = np.flatnonzero((tasks.groups == group) | (group not in tasks.groups))
            length = min(length, tasks.pairs - 1)
            batch = Protocol(length, None).questions(part, numbers[:count], length)
            moved = on_grid(batch)[0]._replace(truth=answers_on_grid(batch, batch.truth))
            return tuned_kernel_ridge(moved)

        def learn(trial: Trial) -> Map:
            batch = trial.questions
            method = tuned(training.name_of_part_like(trial), trial.group, batch.pairs)
            return partial(method, batch.inputs, batch.outputs)

        return learning(learn)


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
        fitted = self.weights(_distances(inputs, query)) @ targets
        fitted = fitted.reshape(*query.shape[:2], *outputs.shape[2:])
        return query + fitted if self.of_change else fitted

    def weights(self, distances: np.ndarray) -> np.ndarray:
        """Of the pairs for each query, from the `_distances`."""
        count, _, pairs = distances.shape
        # With a constant term, taking 1 away changes nothing, and it keeps the digits.
        kernel = self.width**2 * np.expm1(-distances / (2 * self.width**2))
        bordered = np.ones((count, pairs + 1, pairs + 1))
        bordered[:, :-1, :-1] = kernel[:, :pairs] + self.penalty * np.eye(pairs)
        bordered[:, -1, -1] = 0
        sides = np.pad(kernel[:, pairs:], [(0, 0), (0, 0), (0, 1)], constant_values=1)
        return np.linalg.solve(bordered, sides.mT)[:, :-1].mT


def tuned_kernel_ridge(batch: Batch) -> KernelRidge:
    """The settings with the least mean absolute error on these prompts of training tasks."""
    distances, size = _distances(batch.inputs, batch.query), batch.truth[0, 0].size
    taken = stream(0, "tuning").permutation(size)[:_TUNING_POINTS]
    sides = {False: (batch.outputs, batch.truth)}
    if batch.layout.evolves:
        sides[True] = batch.outputs - batch.inputs, batch.truth - batch.query
    flat = {key: [_flat(each)[..., taken] for each in arrays] for key, arrays in sides.items()}

    def error(method: KernelRidge) -> float:
        targets, truth = flat[method.of_change]
        return np.abs(method.weights(distances) @ targets - truth).mean()

    return min(starmap(KernelRidge, product(_WIDTHS, _PENALTIES, flat)), key=error)


def _distances(inputs: np.ndarray, query: np.ndarray) -> np.ndarray:
    """The squared ones from each input and query to the inputs, over their mean square."""
    flat, asked = _flat(inputs), _flat(query)
    scale = np.einsum("tpi,tpi->t", flat, flat)[:, None, None] / flat.shape[1] + 1e-300
    return _squared_distances(np.concatenate([flat, asked], axis=1), flat) / scale


def _flat(functions: np.ndarray) -> np.ndarray:
    return functions.reshape(*functions.shape[:2], -1).astype(np.float64, copy=False)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    centre = _flat(second).mean(axis=1, keepdims=True)
    a, b = _flat(first) - centre, _flat(second) - centre
    squares = np.vecdot(a, a)[:, :, None] + np.vecdot(b, b)[:, None]
    return np.maximum(squares - 2 * a @ b.mT, 0)
