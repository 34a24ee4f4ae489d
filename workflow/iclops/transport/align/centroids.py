"""A sample of any size, summed up by k-means in centroids with masses."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array
from torch import Tensor

from iclops.transport.models._invariant import squared_distances
from iclops.transport.pairs.prompt import as_batch
from iclops.transport.pairs.weights import Weighted, evenly

_ROUNDS = 4  # in which the first centres are picked
_STEPS = 4
_MOST_ROWS = 8192  # that place the centres; all rows count in the last step
_ROWS_AT_ONCE = 8192


class Centroids(NamedTuple):
    points: np.ndarray
    mass: np.ndarray
    scatter: np.ndarray
    """The variance of each centroid's rows, in each column."""


class Side(NamedTuple):
    """Centroids. The first axis of each tensor counts the tasks."""

    points: Tensor
    mass: Tensor
    scatter: Tensor

    @classmethod
    def of(cls, tasks: Sequence[Centroids]) -> Self:
        return cls(*map(as_batch, zip(*tasks, strict=True)))

    def mean(self, values: Tensor) -> Tensor:
        return (self.mass[..., None] * values).sum(1)

    @property
    def mean_scatter(self) -> Tensor:
        return self.mean(self.scatter).sum(1, keepdim=True)

    def spacing(self, neighbour: int) -> Tensor:
        """The usual squared distance from a centroid to its first or second neighbour."""
        rank = min(neighbour + 1, self.points.shape[1])
        gaps = squared_distances(self.points, self.points).kthvalue(rank, keepdim=True).values
        return self.mean((gaps + 1e-4).log()).exp()


def centroid_count(rows: int) -> int:
    return min(rows, 256, round(4 * rows**0.5))


def centroids_of(sample: Weighted, count: int, offset: float) -> Centroids:
    """No chance is involved: the order of the rows and `offset`, from 0 to 1, decide the start."""
    some = sample.thinned(_MOST_ROWS, offset)
    centres = _first_centres(some, count, offset)
    for _ in range(_STEPS - 1):
        centres = _means(some, _nearest(some.points, centres), some.points, centres)
    nearest = _nearest(sample.points, centres)
    centres = _means(sample, nearest, sample.points, centres)
    squares = np.square(sample.points - centres[nearest])
    scatter = _means(sample, nearest, squares, np.zeros_like(centres))
    return Centroids(centres, np.bincount(nearest, sample.mass, count) + 1e-9, scatter)


def _first_centres(sample: Weighted, count: int, offset: float) -> np.ndarray:
    """As in k-means++, rows far from the centres so far are favoured, so rare clusters get some."""
    if len(sample.points) == count:
        return sample.points
    centres, gaps = [], np.ones(len(sample.points))
    for number, part in enumerate(np.array_split(np.arange(count), min(count, _ROUNDS))):
        centres.append(new := sample.points[evenly(sample.mass * gaps, len(part), offset)])
        found = np.square(sample.points - new[_nearest(sample.points, new)]).sum(axis=1)
        gaps = np.minimum(gaps, found) if number else found
    return np.concatenate(centres)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    halves = np.square(centres).sum(axis=1) / 2
    parts = np.split(points, range(_ROWS_AT_ONCE, len(points), _ROWS_AT_ONCE))
    return np.concatenate([(part @ centres.T - halves).argmax(axis=1) for part in parts])


def _means(
    sample: Weighted, nearest: np.ndarray, values: np.ndarray, empty: np.ndarray
) -> np.ndarray:
    """The mean of the values in each cell. A cell without rows keeps its row of `empty`."""
    rows = len(nearest)
    members = csc_array((sample.mass, nearest, np.arange(rows + 1)), (len(empty), rows))
    mass = np.bincount(nearest, sample.mass, len(empty))[:, None]
    return np.divide(members @ values, mass, out=empty.copy(), where=mass > 0)
