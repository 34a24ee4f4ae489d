"""Batch correction of a user's samples: of one onto another, or of all the batches in a table."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.notes import counted, listed, log
from iclops.io.observations import Changes, Observations
from iclops.io.roles import Choice, Side, check_not_all_zero, observations, sides_of
from iclops.transport.align.alignment import Alignment, align_batches, has_counterparts
from iclops.transport.align.network import Aligner
from iclops.transport.pairs.coordinates import Coordinates
from iclops.transport.pairs.weights import Weighted
from iclops.transport.trained.samples import Options, Pair

MOST_BATCHES = 1000


@dataclass(frozen=True)
class Correction:
    """Rows that have been moved, with what a summary or a picture needs."""

    given: Observations
    changes: Changes
    before: np.ndarray
    batches: dict[str, np.ndarray]
    """The numbers of the rows of each batch that was moved."""
    reference: str
    target: np.ndarray
    coordinates: Coordinates
    names: list[str] | None

    @classmethod
    def of_pair(cls, pair: Pair, moved: Side, changes: Changes) -> Self:
        rows, end = moved.rows, pair.target.rows
        batches = {rows.where: np.arange(len(rows.values))}
        rest = end.where, end.values, pair.coordinates, end.names or rows.names
        return cls(moved.given, changes, rows.values, batches, *rest)

    def answer(self, with_matched: bool) -> Any:
        moved = self.given.updated(self.changes)
        return (moved, self.changes.matched) if with_matched else moved


def aligned(
    network: Aligner, target: Any, source: Any, query: Any, options: Options, force: bool
) -> Correction:
    pair = Pair.read(target, source, options, aligns=True)
    alignment, seen, side = Alignment(network, *pair.samples), pair.coordinates, pair.queried(query)
    found = alignment(seen.of(pair.source.rows.values))
    if not has_counterparts(found.matched, pair.source.weights):
        _nothing_in_common(pair.source.given.where, pair.target.given.where, force)
    if query is not None:
        found = alignment(seen.of(side.rows.values))
    values = seen.restored(side.rows.values, found.points)
    return Correction.of_pair(pair, side, Changes(side.rows.places, values, found.matched))


def aligned_batches(
    network: Aligner, table: Any, batch: Any, reference: Any, options: Options, force: bool
) -> Correction:
    if options.target_weights is not None:
        raise IclopsError("one table has no target; the source's weights are those of all its rows")
    given = observations("table", table, options.slot)
    place, batches = _batches(given, batch)
    reference = (
        max(batches, key=lambda name: len(batches[name])) if reference is None else str(reference)
    )
    if reference not in batches:
        raise IclopsError(
            f"{given.where}: no batch '{reference}'; {suggestion(reference, batches)}"
        )
    firsts = np.empty(given.table.length, int)
    for rows in batches.values():
        firsts[rows] = rows[0]
    choice = Choice(options.columns, options.carry, place, firsts)
    (side,) = sides_of([given], [options.source_weights], choice)
    values, fixed = side.rows.values, batches[reference]
    weights = np.ones(len(values)) if side.weights is None else side.weights
    for name, rows in batches.items():
        check_not_all_zero(f"{given.where}, batch '{name}'", weights[rows])
    rest = np.delete(np.arange(len(weights)), fixed)
    samples = (Weighted.of(values[rows], weights[rows]) for rows in (rest, fixed))
    seen, target = options.coordinates([side], *samples, aligns=True), values[fixed]
    found, refused = align_batches(network, seen.of(values), weights, batches, reference)
    if refused:
        names = listed(f"'{name}'" for name in refused)
        _nothing_in_common(f"{given.where}: batch {names}", f"the reference '{reference}'", force)
    moved = seen.restored(values, found.points)
    moved[fixed] = target
    others = {name: rows for name, rows in batches.items() if name != reference}
    changes = Changes(side.rows.places, moved, found.matched)
    return Correction(given, changes, values, others, reference, target, seen, side.rows.names)


def _batches(given: Observations, batch: Any) -> tuple[int | None, dict[str, np.ndarray]]:
    """The place of the batch column, and the numbers of each batch's rows."""
    place, where = None, given.where
    if isinstance(batch, str | int):
        place, batch = given.annotation(batch)
    else:
        batch = given.in_row_order(batch)
    if np.shape(batch) != (given.table.length,):
        raise IclopsError(f"{where}: expected a column's name, or a batch for each of its rows")
    column = pd.Series(np.asarray(batch, object))
    labels = column.astype(str).str.strip().str.normalize("NFC")
    labels = labels.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    if (missing := column.isna() | (labels == "")).any():
        raise IclopsError(f"{where}, row {missing.argmax() + 1}: the batch is missing")
    batches = labels.groupby(labels).indices
    if "NA" in batches:
        log.warning("%s: NA is taken as a batch; if it means 'missing', remove those rows", where)
    if lone := [name for name, rows in batches.items() if len(rows) < 2]:
        raise IclopsError(
            f"{where}: the batch '{lone[0]}' has only one row, and needs at least two"
        )
    if not 2 <= len(batches) <= MOST_BATCHES:
        found = counted(len(batches), "batch", "batches")
        raise IclopsError(f"{where} has {found}; it needs from 2 to {MOST_BATCHES:,}")
    return place, batches


def _nothing_in_common(source: str, target: str, force: bool) -> None:
    message = f"{source} and {target} have nothing in common: hardly a row finds a counterpart"
    if not force:
        raise IclopsError(
            f"{message}. Check that they have the same units and scale. To align them all the "
            "same, give --force, or force=True"
        )
    warnings.warn(message, stacklevel=4)
