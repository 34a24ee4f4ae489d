"""Apply a model on a periodic grid of another size than its own, or with a repeated end."""

from dataclasses import dataclass

import numpy as np

from iclops.operators.tasks import Predict


def resampled(functions: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """Functions of shape (tasks, pairs, points…) on this grid, by periodic cubic splines."""
    from scipy.ndimage import zoom

    shape = (*grid, *functions.shape[2 + len(grid) :])
    factors = np.divide(shape, functions.shape[2:])
    each = functions.reshape(-1, *functions.shape[2:])
    zoomed = [zoom(function, factors, mode="grid-wrap", grid_mode=True) for function in each]
    return np.reshape(zoomed, (*functions.shape[:2], *shape))


@dataclass(frozen=True)
class OnAnyGrid:
    predict: Predict
    grid: tuple[int, ...]
    """The model's own."""

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        answer = self.predict(*(resampled(each, self.grid) for each in (inputs, outputs, query)))
        return resampled(answer, query.shape[2 : 2 + len(self.grid)])


@dataclass(frozen=True)
class OnClosedGrid:
    """The grid's last point repeats its first, so the model is not shown it."""

    predict: Predict
    axis: int
    """In arrays of shape (tasks, pairs, points…)."""

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        answer = self.predict(
            *(np.delete(each, -1, self.axis) for each in (inputs, outputs, query))
        )
        return np.concatenate([answer, answer.take([0], self.axis)], self.axis)
