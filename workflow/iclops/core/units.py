"""A change of units, made in float64 so that what follows can work in float32."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from iclops.core.weights import Arrays, prefixed, section

_ORDINARY_SPREADS = 1e-4, 1e6
_MOST_SAMPLES = 10**6


def spread(samples: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, exactly 0 if it is constant, and without overflow."""
    # NumPy is slow to reduce over many short rows, so each column is laid out in one piece.
    moved = np.subtract(samples, samples[0], dtype=np.float64, order="F")
    size = np.abs(moved).max(axis=0)
    return size * (moved / np.where(size > 0, size, 1)).std(axis=0)


def typical(spreads: np.ndarray, axis: int = -1) -> np.ndarray:
    """The root mean square."""
    return np.hypot.reduce(spreads, axis=axis) / np.sqrt(spreads.shape[axis])


@dataclass(frozen=True)
class Units:
    """Standard values are (x − centre) / scale. By default nothing changes."""

    centre: np.ndarray = field(default_factory=lambda: np.zeros(1))
    scale: np.ndarray = field(default_factory=lambda: np.ones(1))

    @classmethod
    def of_table(cls, classes: list[np.ndarray], by_column: bool) -> Self:
        """Centre each column, and give it a spread of 1 within a class: each, or on average."""
        rows = np.concatenate(classes)
        within, overall = typical(np.stack(list(map(spread, classes))), 0), spread(rows)
        # A column that only tells the classes apart has no spread within one.
        scale = np.where(within > 1e-6 * overall, within, overall)
        if not scale.any():
            return cls(rows[0].astype(np.float64))
        if not by_column:
            scale = typical(scale)[None]
        centre = rows[0] + np.subtract(rows, rows[0], dtype=np.float64, order="F").mean(axis=0)
        return cls(centre, np.where(scale > 0, scale, scale[scale > 0].min()))

    @classmethod
    def for_single_precision(cls, rows: np.ndarray, farthest: float = 100) -> Self:
        """No change, unless the rows are huge, tiny, or over `farthest` spreads from the origin."""
        found = cls.of_table([rows[:: 1 + len(rows) // _MOST_SAMPLES]], by_column=False)
        is_ordinary = _ORDINARY_SPREADS[0] < found.scale[0] < _ORDINARY_SPREADS[1]
        return (
            cls()
            if is_ordinary and np.abs(found.centre).max() < farthest * found.scale[0]
            else found
        )

    @classmethod
    def stored(cls, name: str, arrays: Arrays) -> Self:
        """A file of format 1 has none, and needs none."""
        return cls(**section(name, arrays))

    def arrays(self, name: str) -> Arrays:
        return prefixed(name, {"centre": self.centre, "scale": self.scale})

    @property
    def changes(self) -> bool:
        return bool(self.centre.any() or (self.scale != 1).any())

    @property
    def inverse(self) -> Self:
        return type(self)(-self.centre / self.scale, 1 / self.scale)

    def standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale if self.changes else values

    def restore(self, values: np.ndarray) -> np.ndarray:
        return self.centre + self.scale * values if self.changes else values
