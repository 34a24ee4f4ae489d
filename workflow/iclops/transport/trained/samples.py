"""A user's two samples as the networks take them, and the way back for the answer."""

from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.notes import listed, log
from iclops.core.settings import MAX_DIM
from iclops.io.columns import Rows, same_columns
from iclops.io.h5ad import Annotated, Slot
from iclops.io.observations import Observations
from iclops.io.roles import Choice, Names, Side, observations, sides_of
from iclops.transport.align.random_batches import MOST_COLUMNS
from iclops.transport.pairs.coordinates import Coordinates
from iclops.transport.pairs.weights import Weighted

_COMPONENTS = 128  # to which the map reduces more than MAX_DIM columns


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords that `transport`, `condition` and `align` share. docs/files.md has them."""

    source_weights: Any = None
    target_weights: Any = None
    columns: Names = None
    carry: Names = None
    layer: str | None = None
    embedding: str | None = None
    scale_columns: bool | None = None
    cofactor: float | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name in keywords.keys() - known:
            raise IclopsError(f"unknown keyword '{name}'; {suggestion(name, known)}")
        cofactor = keywords.get("cofactor")
        if cofactor is not None and not (
            isinstance(cofactor, Real) and 0 <= float(cofactor) < np.inf
        ):
            raise IclopsError(f"the cofactor must be one number, 0 or more, and not {cofactor!r}")
        return cls(**keywords)

    @property
    def slot(self) -> Slot:
        return Slot(self.layer, self.embedding)

    def coordinates(
        self, sides: list[Side], source: Weighted, target: Weighted, *, aligns: bool
    ) -> Coordinates:
        """A cytometer's raw intensities are aligned on an arsinh scale, unless told otherwise."""
        where, width = sides[0].given.where, source.points.shape[1]
        cofactors, scale = np.full(width, self.cofactor or 0.0), self.scale_columns
        if self.cofactor is None and aligns:
            cofactors = np.max([list(map(s.given.cofactor, s.rows.places)) for s in sides], axis=0)
        if cofactors.any():
            log.info("%s: compared as arsinh(x / %g)", where, cofactors.max())
            scale = True if scale is None and not cofactors.all() else scale
        found = Coordinates.for_samples(
            source, target, scale, cofactors if cofactors.any() else None
        )
        if aligns or width > MAX_DIM:
            found = found.reduced(source, target, MOST_COLUMNS if aligns else _COMPONENTS)
        if found.axes is not None:
            message = "%s: its %s columns move along %d principal components"
            log.info(message, where, f"{width:,}", len(found.axes))
        return found


@dataclass(frozen=True)
class Pair:
    source: Side
    target: Side
    coordinates: Coordinates
    slot: Slot

    @classmethod
    def read(cls, target: Any, source: Any, options: Options, aligns: bool) -> Self:
        if source is None:
            raise IclopsError("a two-sided model needs samples of the source too; give `source`")
        end = observations("target", target, options.slot)
        start = observations("source", source, options.slot)
        _check_share_axes(start, end)
        weights = options.source_weights, options.target_weights
        choice = Choice(options.columns, options.carry, firsts=0 if aligns else None)
        sides = sides_of([start, end], weights, choice)
        coordinates = options.coordinates(sides, *map(_weighted, sides), aligns=aligns)
        return cls(sides[0], sides[1], coordinates, options.slot)

    @property
    def samples(self) -> tuple[Weighted, Weighted]:
        start, end = (self.coordinates.sample(_weighted(s)) for s in (self.source, self.target))
        return start, end

    def queried(self, query: Any) -> Side:
        """The rows to move, with their columns in the target's order."""
        if query is None:
            return self.source
        rows, own = self.source.rows, self.source.given.table
        is_whole = own.width > len(rows.places) and np.shape(query)[-1:] == (own.width,)
        given = observations("query", query, self.slot, own.width if is_whole else len(rows.places))
        table, names = given.table, rows.names or self.target.rows.names
        if table.names and names:
            return Side(given, same_columns(table, replace(rows, names=names), extra=True), None)
        # Its columns stand as the source's did: all of them, or those that move.
        places = (
            rows.places
            if table.width == own.width
            else np.argsort(np.argsort(rows.places)).tolist()
        )
        if table.width not in (own.width, len(places)):
            raise IclopsError(
                f"the columns differ: {table.where} has {table.width}, "
                f"and {own.where} has {len(places)}"
            )
        return Side(given, Rows(table.where, given.numbers(places), None, places), None)


def _weighted(side: Side) -> Weighted:
    return Weighted.of(side.rows.values, side.weights)


def _check_share_axes(*samples: Observations) -> None:
    axes = [each.loadings for each in samples if isinstance(each, Annotated)]
    known = [each for each in axes if each is not None]
    if len(known) == 2 and not np.array_equal(known[0], known[1]):
        raise IclopsError(
            f"{listed(each.where for each in samples)}: each has principal components of its own, "
            "which cannot be compared. Use X or a layer, or compute them from both files together"
        )
