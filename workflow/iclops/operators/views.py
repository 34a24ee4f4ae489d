"""Average a model's answers over the symmetries of its tasks.

A **view** is a prompt and its queries after one symmetry. A network answers each view with a
somewhat different error, and so the mean of the answers, each turned back, is more accurate.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from iclops.operators.batch import Batch, Predict, stacked
from iclops.operators.layout import Symmetry

# Each has a distance, and says whether it is reflected and whether negated.
_VIEWS = {4: [(0, 0, 0), (1, 0, 1), (2, 1, 0), (3, 1, 1)], 2: [(0, 0, 0), (2, 1, 1)]}


class _View(NamedTuple):
    distance: int
    is_reflected: bool
    sign: int

    def of(self, batch: Batch, axes: tuple[int, ...]) -> Batch:
        flipped = axes if self.is_reflected else ()
        moved = batch.with_all(lambda each: np.flip(np.roll(each, self.distance, axes), flipped))
        return moved.with_values(lambda each: self.sign * each)

    def undone(self, functions: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
        flipped = axes if self.is_reflected else ()
        return self.sign * np.roll(np.flip(functions, flipped), -self.distance, axes)


def averaged(predict: Predict, symmetries: Collection[Symmetry], most: int = 4) -> Predict:
    """Give a predictor that averages over four views, or over two.

    Shifts of a few points are enough, since they cut the functions into other patches.
    """
    if not symmetries:
        return predict
    views = {
        _View(
            distance=distance if "shift" in symmetries else 0,
            is_reflected="reflect" in symmetries and bool(is_reflected),
            sign=-1 if "negate" in symmetries and is_negated else 1,
        )
        for distance, is_reflected, is_negated in _VIEWS[most]
    }
    return partial(_mean_over, sorted(views), predict)


def _mean_over(views: list[_View], predict: Predict, batch: Batch) -> np.ndarray:
    axes = tuple(range(2, 2 + len(batch.layout.grid)))
    # The views go in as further tasks, since one call is quicker than several.
    answers = predict(stacked([view.of(batch, axes) for view in views]))
    each = zip(views, np.split(answers, len(views)), strict=True)
    return np.mean([view.undone(answer, axes) for view, answer in each], axis=0)
