"""Average a model's answers over the symmetries of its tasks.

A **view** is a prompt and its queries after one symmetry. A network answers each view with a
somewhat different error, and so the mean of the answers, each turned back, is more accurate.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Predict

MOST_VIEWS = 4


class _View(NamedTuple):
    axes: tuple[int, ...]
    """The grid's axes, in arrays of shape (tasks, pairs, points…)."""
    distance: int
    is_reflected: bool
    sign: int

    def of(self, functions: np.ndarray) -> np.ndarray:
        return self._turned(np.roll(functions, self.distance, self.axes))

    def undone(self, functions: np.ndarray) -> np.ndarray:
        return np.roll(self._turned(functions), -self.distance, self.axes)

    def _turned(self, functions: np.ndarray) -> np.ndarray:
        return self.sign * (np.flip(functions, self.axes) if self.is_reflected else functions)


def averaged(predict: Predict, layout: Layout, symmetries: tuple[Symmetry, ...]) -> Predict:
    """Give a predictor that averages over up to `MOST_VIEWS` views.

    Shifts of a few points are enough, since they cut the functions into other patches.
    """
    if not symmetries:
        return predict
    views = {
        _View(
            axes=tuple(range(2, 2 + len(layout.grid))),
            distance=number if "shift" in symmetries else 0,
            is_reflected="reflect" in symmetries and number >= 2,
            sign=-1 if "negate" in symmetries and number % 2 else 1,
        )
        for number in range(MOST_VIEWS)
    }
    return _Averaged(predict, sorted(views))


@dataclass(frozen=True)
class _Averaged:
    predict: Predict
    views: list[_View]

    def __call__(self, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray) -> np.ndarray:
        # The views go in as further tasks, since one call is quicker than several.
        stacked = (
            np.concatenate([view.of(array) for view in self.views])
            for array in (inputs, outputs, query)
        )
        answers = np.split(self.predict(*stacked), len(self.views))
        undone = [view.undone(answer) for view, answer in zip(self.views, answers, strict=True)]
        return np.mean(undone, axis=0)
