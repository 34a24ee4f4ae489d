"""A trained two-sided transport model, which maps any sample onto any other."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.settings import MAX_DIM
from iclops.core.stored import Answer, StoredModel
from iclops.core.units import Units, spread
from iclops.core.weights import section
from iclops.io.columns import Rows, Table, same_columns
from iclops.io.coordinate_columns import check_are_coordinates
from iclops.io.in_memory import as_array, as_table, like
from iclops.io.missing import check_outliers
from iclops.training.networks import load_state
from iclops.transport.classical import Map
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.fitted_map import MOST_PARTS, FittedMap

_LOPSIDED = 10
"""In d columns with the same units, the spreads hardly ever differ by this many times d."""
_TELLING_ROWS = 8  # fewer say too little about a column's spread
_ROUNDING = 1e-14


@dataclass(frozen=True)
class PromptedMap:
    """The map from one source to one target."""

    _map: FittedMap
    _units: Units
    _source: Rows
    """The source's samples, with their columns in the target's order."""
    _target_names: list[str] | None

    def transport(self, query: Any = None) -> Any:
        """Move these points, or else the source's. The answer has the columns of the target."""
        return like(query, transport(self, query).values)


def transport(prompted: PromptedMap, query: Any) -> Answer:
    source, units = prompted._source, prompted._units
    points, names = source.values, prompted._target_names or source.names
    if query is not None:
        table = as_table("query", query, points.shape[1])
        points = same_columns(table, replace(source, names=source.names or names), True).values
        if not table.names:  # then its columns stand as the source's did
            points = points[:, source.places]
    return Answer(units.restore(prompted._map(units.standard(points))), names)


class TwoSidedTransporter(StoredModel):
    commands = "iclops.transport.trained.two_sided_commands"

    def transport(
        self,
        target: Any,
        source: Any = None,
        query: Any = None,
        *,
        scale_columns: bool | None = None,
    ) -> Any:
        """Move `query`, or else `source` itself, by the map from `source` onto `target`.

        Each has one sample a row, and a vector is samples of one dimension. The columns of
        DataFrames are matched by name, and the answer has them in the order of `target`.
        `scale_columns` says whether the cost counts each column in units of its own spread. By
        default it does, with a warning, if the columns seem to be in different units.
        """
        prompted = self.condition(target, source, scale_columns=scale_columns)
        return like(target, transport(prompted, query).values)

    def condition(
        self, target: Any, source: Any, *, scale_columns: bool | None = None
    ) -> PromptedMap:
        """Read the two samples once. The result's `transport(query)` then moves any points."""
        if source is None:
            raise IclopsError("a two-sided model needs samples of the source too; give `source`")
        table = _side("target", target)
        if table.width > MAX_DIM:
            raise IclopsError(f"{table.where}: {table.width:,} columns; the limit is {MAX_DIM:,}")
        columns = list(range(table.width))
        end = Rows(table.where, table.numbers(columns), table.names, columns)
        check_are_coordinates(end)
        start = same_columns(_side("source", source), end)
        check_are_coordinates(start)
        for side in (start, end):
            if len(side.values) < 2:
                raise IclopsError(f"{side.where} has only one point; a side needs at least two")
            check_outliers(side.values, side.place)
            if len(side.values) > (most := MOST_PARTS * self.longest):
                warnings.warn(
                    f"{side.where}: the map is made from {most:,} of its {len(side.values):,} "
                    "points, evenly spaced by their distance from the mean. It is the mean of "
                    f"{MOST_PARTS} maps, each from {self.longest:,}",
                    stacklevel=2,
                )
        units = _column_units(start.values, end.values, scale_columns)
        sides = units.standard(start.values), units.standard(end.values)
        fitted = FittedMap(self.network(), *sides, self.longest)
        return PromptedMap(fitted, units, replace(start, values=start.values.copy()), end.names)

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


def _column_units(source: np.ndarray, target: np.ndarray, scale_columns: bool | None) -> Units:
    if scale_columns is False:
        return Units()
    spreads = np.hypot(spread(source), spread(target))
    varies = spreads > _ROUNDING * np.abs(target[0])
    if not varies.any():
        return Units()
    ratio = spreads[varies].max() / spreads[varies].min()
    if scale_columns is None:
        if ratio <= _LOPSIDED * varies.sum() or max(len(source), len(target)) < _TELLING_ROWS:
            return Units()
        warnings.warn(
            f"the columns' spreads differ by a factor of {ratio:.2g}, so the cost of a move counts "
            "each column in units of its own spread. If they share their units, give "
            "--no-scale-columns, or scale_columns=False",
            stacklevel=3,
        )
    return Units(target[0].copy(), np.where(varies, spreads, spreads[varies].max()))


def _side(name: str, given: Any) -> Table:
    """One side of the prompt as a table, whose own width is the dimension."""
    if isinstance(given, Table):
        return given
    shape = np.shape(given) if hasattr(given, "shape") else as_array(name, given).shape
    if len(shape) not in (1, 2):
        raise IclopsError(f"{name}: expected one sample a row, got the shape {tuple(shape)}")
    return as_table(name, given, shape[1] if len(shape) == 2 else 1)
