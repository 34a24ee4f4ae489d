"""The coordinates in which two samples are compared, and the way back to the user's columns."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from iclops.core.units import Units, spread
from iclops.transport.pairs.weights import Weighted

_LOPSIDED = 10
"""In d columns with the same units, the spreads hardly ever differ by this many times d."""
_TELLING_ROWS = 8  # fewer say too little about a column's spread
_ROUNDING = 1e-14
_AXIS_ROWS = 4096  # of each sample, from which the principal axes are found
_NUMBERS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Coordinates:
    """A row's columns are compressed, then scaled, and then projected. By default none changes."""

    cofactors: np.ndarray | None = None
    """A column with a cofactor c other than 0 is compared as arsinh(x / c)."""
    units: Units = field(default_factory=Units)
    axes: np.ndarray | None = None
    """One a row. Of what they leave out, each row keeps its own."""
    floors: np.ndarray | float = -np.inf

    @classmethod
    def for_samples(
        cls, source: Weighted, target: Weighted, scale: bool | None, cofactors: np.ndarray | None
    ) -> Self:
        """A column that is nowhere negative stays so."""
        least = np.minimum(source.points.min(axis=0), target.points.min(axis=0))
        found = cls(cofactors, floors=np.where(least >= 0, 0.0, -np.inf))
        return replace(found, units=_units(found.of(source.points), found.of(target.points), scale))

    def reduced(self, source: Weighted, target: Weighted, most: int) -> Self:
        """Of more than `most` columns, principal components and the step between the means."""
        if source.points.shape[1] <= most:
            return self
        from sklearn.utils.extmath import randomized_svd

        sides = [self.sample(side.thinned(_AXIS_ROWS)) for side in (source, target)]
        start, end = (side.mean for side in sides)
        rows = np.vstack([np.sqrt(s.mass[:, None]) * (s.points - (start + end) / 2) for s in sides])
        components = randomized_svd(rows / (np.abs(rows).max() or 1), most - 1, random_state=0)[2]
        return replace(self, axes=np.linalg.qr(np.vstack([components, end - start]).T).Q.T)

    def sample(self, given: Weighted) -> Weighted:
        return given._replace(points=self.of(given.points))

    def of(self, rows: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return self._scaled(rows)
        return np.vstack([self._scaled(rows[part]) @ self.axes.T for part in _parts(rows)])

    def restored(self, rows: np.ndarray, moved: np.ndarray) -> np.ndarray:
        """The rows, now that their coordinates have become `moved`."""
        answer = np.empty(rows.shape)
        for part in _parts(rows):
            values = moved[part]
            if self.axes is not None:
                before = self._scaled(rows[part])
                values = before + (values - before @ self.axes.T) @ self.axes
            answer[part] = self.units.restore(values)
        if self.cofactors is not None:
            chosen = self.cofactors > 0
            answer[:, chosen] = self.cofactors[chosen] * np.sinh(answer[:, chosen])
        return np.maximum(answer, self.floors, out=answer, where=rows >= 0)

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        if self.cofactors is not None:
            rows, chosen = rows.copy(), self.cofactors > 0
            rows[:, chosen] = np.arcsinh(rows[:, chosen] / self.cofactors[chosen])
        return self.units.standard(rows)


def _parts(rows: np.ndarray) -> list[slice]:
    step = max(1, _NUMBERS_AT_ONCE // rows.shape[1])
    return [slice(first, first + step) for first in range(0, len(rows), step)]


def _units(source: np.ndarray, target: np.ndarray, scale: bool | None) -> Units:
    if scale is False:
        return Units()
    spreads = np.hypot(spread(source), spread(target))
    varies = spreads > _ROUNDING * np.abs(target[0])
    if not varies.any():
        return Units()
    ratio = spreads[varies].max() / spreads[varies].min()
    if scale is None:
        if ratio <= _LOPSIDED * varies.sum() or max(len(source), len(target)) < _TELLING_ROWS:
            return Units()
        warnings.warn(
            f"the columns' spreads differ by a factor of {ratio:.2g}, so the cost of a move counts "
            "each column in units of its own spread. If they share their units, give "
            "--no-scale-columns, or scale_columns=False",
            stacklevel=5,
        )
    return Units(target[0].copy(), np.where(varies, spreads, spreads[varies].max()))
