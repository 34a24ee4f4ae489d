"""A trained two-sided transport model, which maps any sample onto any other."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from iclops.common.columns import Rows, Table, same_columns
from iclops.common.errors import IclopsError
from iclops.common.missing import warn_of_codes
from iclops.common.settings import MAX_DIM
from iclops.common.units import Units, spread
from iclops.common.weights import section
from iclops.trained.arrays import as_array, as_table, like
from iclops.trained.stored import StoredModel
from iclops.training.networks import load_state
from iclops.transport.baselines import Map
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.fitted_map import FittedMap

_LOPSIDED = 20  # a ratio of spreads from which the narrower column would hardly count
_TELLING_ROWS = 8  # fewer say too little about a column's spread


@dataclass(frozen=True)
class PromptedMap:
    """The map from one source to one target."""

    _map: FittedMap
    _units: Units
    _source: Rows
    _target: Rows

    def transport(self, query: Any = None) -> Any:
        """Move these points, or else the source's. The answer has the columns of the target."""
        return like(query, self._transport(query)[0])

    def _transport(self, query: Any) -> tuple[np.ndarray, list[str] | None]:
        """The answer, and the names of its columns."""
        points, target = self._source.values, self._target
        if query is not None:
            table = as_table("query", query, points.shape[1])
            named = self._source if self._source.names else target
            points = same_columns(table, named, extra=True).values
        moved = self._units.restore(self._map(self._units.standard(points)))
        return moved, target.names or self._source.names


class TwoSidedTransporter(StoredModel):
    def transport(self, target: Any, source: Any = None, query: Any = None) -> Any:
        """Move `query`, or else `source` itself, by the map from `source` onto `target`.

        Each has one sample a row, and a vector is samples of one dimension. The columns of
        DataFrames are matched by name, and the answer has those of `target`.
        """
        return like(target, self.condition(target, source)._transport(query)[0])

    def condition(self, target: Any, source: Any) -> PromptedMap:
        """Read the two samples once. The result's `transport(query)` then moves any points."""
        if source is None:
            raise IclopsError("a two-sided model needs samples of the source too; give `source`")
        return self._condition(_side("target", target), _side("source", source))

    def _condition(
        self, target_table: Table, source_table: Table, scale_columns: bool = True
    ) -> PromptedMap:
        width = target_table.width
        if width > MAX_DIM:
            raise IclopsError(f"{target_table.where}: {width:,} columns; the limit is {MAX_DIM:,}")
        columns = list(range(width))
        target = Rows(
            target_table.where, target_table.numbers(columns), target_table.names, columns
        )
        source = same_columns(source_table, target)
        for side in (source, target):
            if len(side.values) < 2:
                raise IclopsError(f"{side.where} has only one point; a side needs at least two")
            warn_of_codes(side.values, side.place)
        scale_columns &= self.description["scale_columns"]
        units = _column_units(source.values, target.values) if scale_columns else Units()
        fitted = FittedMap(
            self.network(),
            units.standard(source.values),
            units.standard(target.values),
            self.longest,
        )
        for side in (source, target):
            if len(side.values) > fitted.parts * fitted.longest:
                warnings.warn(
                    f"{side.where}: the map is made from {fitted.parts * fitted.longest:,} of its "
                    f"{len(side.values):,} points, evenly spaced by their distance from the mean. "
                    f"It is the mean of {fitted.parts} maps, each from {fitted.longest:,}",
                    stacklevel=3,
                )
        return PromptedMap(fitted, units, source, target)

    @property
    def longest(self) -> int:
        """The most points of a side that the network was trained to read at once."""
        return max(self.description["train"]["prompt_length"]["mix"])

    def network(self, stage: str = "weights") -> TwoSidedNetwork:
        """The trained network, or with `start` the same before training."""
        network = TwoSided.model_validate(self.description["model"]).build()
        return load_state(network, section(stage, self._arrays))

    def map_function(self, stage: str = "weights") -> Map:
        """The bare map, for scoring: it checks nothing and rescales no column."""
        network = self.network(stage)
        return lambda source, target, query: FittedMap(network, source, target, self.longest)(query)


def _column_units(source: np.ndarray, target: np.ndarray) -> Units:
    """No change, unless the columns seem to be in different units."""
    spreads = np.hypot(spread(source), spread(target))
    narrowest = spreads[spreads > 0].min(initial=np.inf)
    if spreads.max() <= _LOPSIDED * narrowest or max(len(source), len(target)) < _TELLING_ROWS:
        return Units()
    warnings.warn(
        f"the columns' spreads differ by a factor of {spreads.max() / narrowest:.2g}, so the "
        "cost of a move counts each column in units of its own spread",
        stacklevel=4,
    )
    return Units(target[0], np.where(spreads > 0, spreads, narrowest))


def _side(name: str, given: Any) -> Table:
    """The table's own width is the dimension."""
    shape = np.shape(given) if hasattr(given, "shape") else as_array(name, given).shape
    if len(shape) not in (1, 2):
        raise IclopsError(f"{name}: expected one sample a row, got the shape {tuple(shape)}")
    return as_table(name, given, shape[1] if len(shape) == 2 else 1)
