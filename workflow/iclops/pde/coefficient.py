"""A coefficient of an equation at quadrature points. Each material may have a field of its own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from iclops.core.weights import Arrays
from iclops.pde.field import RandomField, in_blocks, task_count

MOST_EXACT_POINTS = 2**17
"""On more points than this, a smooth field is taken to be constant on small boxes."""
_POINTS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class Coefficient:
    fields: dict[str, RandomField]
    """By the key of their random numbers. With none, the coefficient is 1."""
    points: np.ndarray
    """In the domain's bounding box, scaled to [0, 1] along each axis."""
    owners: np.ndarray
    """Which of the fields holds at each point."""
    extent: np.ndarray
    """The sides of the bounding box."""
    component: int = 0
    """Of a vector field."""

    def at(self, rows: np.ndarray | slice) -> "Coefficient":
        return replace(self, points=self.points[rows], owners=self.owners[rows])

    def in_parts(self) -> Iterator["Coefficient"]:
        """At a few points at a time, since a series has a row of terms for each."""
        for start in range(0, len(self.points), _POINTS_AT_ONCE):
            yield self.at(slice(start, start + _POINTS_AT_ONCE))

    def values(self, draws: Arrays) -> np.ndarray:
        """As (tasks, points)."""
        parts = [
            field.components(self.extent)[self.component](draws[key], self.points[self.owners == i])
            for i, (key, field) in enumerate(self.fields.items())
        ]
        if len(parts) == 1:
            return parts[0]
        values = np.ones((len(self.points), task_count(draws)))
        for index, part in enumerate(parts):
            values[self.owners == index] = part.T
        return values.T

    def of_first(self, draws: Arrays) -> np.ndarray:
        """The values of the first task, at however many points."""
        first = next(in_blocks(draws, 1))
        return np.concatenate([part.values(first)[0] for part in self.in_parts()])

    def pooled(self, weights: np.ndarray) -> tuple[np.ndarray, "Coefficient"]:
        """Join the points at which all tasks' values agree, into pools.

        Gives each point's pool, and the coefficient at the pools' centres.
        """
        count, axes = self.points.shape
        keys = np.zeros(count, np.int64)
        for index, field in enumerate(self.fields.values()):
            owned, boxes = np.flatnonzero(self.owners == index), field.boxes(axes)
            if field.is_smooth and count <= max(MOST_EXACT_POINTS, boxes**axes):
                keys[owned] = owned
            else:
                box = np.clip((self.points[owned] * boxes).astype(np.int64), 0, boxes - 1)
                keys[owned] = box @ boxes ** np.arange(axes)
        keys = keys * max(1, len(self.fields)) + self.owners
        _, first, pools = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) == count:
            return np.arange(count), self
        sums = [np.bincount(pools, weights * coordinate) for coordinate in self.points.T]
        centres = np.column_stack(sums) / np.bincount(pools, weights)[:, None]
        # The mean of points on the very edge of a box could be rounded out of it.
        exact = np.array([not field.is_smooth for field in self.fields.values()] or [True])
        is_exact = exact[self.owners[first], None]
        centres = np.where(is_exact, self.points[first], centres)
        return pools, replace(self, points=centres, owners=self.owners[first])
