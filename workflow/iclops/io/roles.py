"""Open a user's samples, and tell which columns are moved, are weights, or are carried along."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log, withheld
from iclops.io.columns import Rows, Table, folded, same_columns
from iclops.io.coordinate_columns import (
    COUNTER,
    WEIGHT,
    annotations_among,
    is_share_of_all,
    kinds_of_columns,
)
from iclops.io.fcs import Events
from iclops.io.h5ad import Annotated, Slot, read_h5ad
from iclops.io.in_memory import as_array
from iclops.io.missing import check_outliers
from iclops.io.observations import Observations, TableFile, in_memory

Names = str | int | Sequence[str | int] | None
_IF_MEASURED = "if it is a measurement, list it with all the others in --columns"


@dataclass(frozen=True)
class Side:
    """One sample, and what is taken from it."""

    given: Observations
    rows: Rows
    """Its `places` are those among all the sample's columns."""
    weights: np.ndarray | None


@dataclass(frozen=True)
class Choice:
    """What is known of the columns beforehand."""

    columns: Names = None
    carry: Names = None
    batch: int | None = None
    """The place of the column of batches."""
    firsts: np.ndarray | int | None = None
    """In batch correction, the first row of each row's batch."""


def observations(name: str, given: Any, slot: Slot, width: int | None = None) -> Observations:
    """A file's path, an AnnData, or anything like an array. `name` is the argument's."""
    if isinstance(given, Observations):
        return given
    given = Path(given) if isinstance(given, str) else given
    suffix = given.suffix.lower() if isinstance(given, Path) else None
    if suffix == ".h5ad":
        return read_h5ad(given, slot)
    if hasattr(given, "obsm"):
        return Annotated(name, given.to_memory() if given.isbacked else given, slot)
    if slot != Slot():
        raise IclopsError(
            f"{given if suffix else name} is no AnnData, so it has no layer or embedding"
        )
    if suffix == ".fcs":
        return Events(given)
    return TableFile(given, width) if isinstance(given, Path) else in_memory(name, given, width)


def sides_of(samples: Sequence[Observations], weights: Sequence[Any], choice: Choice) -> list[Side]:
    """The last sample sets the order of the columns. Weights are numbers, or a column's name."""
    taken, masses = zip(*map(_weights, samples, weights), strict=True)
    places = []
    for sample, weight, carried in zip(samples, taken, _carried(samples, choice), strict=True):
        named = [place for each in _patterns(choice.columns) for place in sample.matching(each)]
        every = range(sample.table.width) if choice.columns is None else named
        places.append(sorted(set(every) - carried - {weight, choice.batch}))
    weights, advice = list(masses), ""
    if all(sample.is_one_matrix for sample in samples):
        places = _shared(samples, places)
    elif choice.columns is None:
        places, weights = _measurements(samples, places, weights, choice)
        if any(sample.table.names for sample in samples):
            advice = ". If a column is no measurement, name it in --carry, or carry="
    tables = list(map(_narrowed, samples, places))
    try:
        rows = _lined_up(tables)
    except IclopsError as error:
        raise IclopsError(f"{error}{advice}") from error
    sides = []
    for sample, each, own, weight in zip(samples, rows, places, weights, strict=True):
        each = replace(each, places=[own[place] for place in each.places])
        if len(each.values) < 2:
            raise IclopsError(f"{sample.where} has only one point; a side needs at least two")
        if not sample.is_one_matrix:
            check_outliers(each.values, each.place)
        sides.append(Side(sample, each, weight))
    return sides


def _lined_up(tables: list[Table]) -> list[Rows]:
    *others, last = tables
    if any(table.names and last.names and table.names != last.names for table in others):
        for table in tables:
            if twice := [name for name, count in Counter(table.names).items() if count > 1]:
                raise IclopsError(f"{table.where}: two columns are called '{twice[0]}'")
    columns = list(range(last.width))
    end = Rows(last.where, last.numbers(columns), last.names, columns)
    return [*(same_columns(table, end) for table in others), end]


def _narrowed(sample: Observations, places: list[int]) -> Table:
    table = sample.table
    if not places:
        raise IclopsError(
            f"{sample.where} has no column to move; name some in --columns, or columns="
        )
    return replace(
        table,
        names=table.names and [table.names[place] for place in places],
        width=len(places),
        numbers=lambda chosen: sample.numbers([places[at] for at in chosen]),
    )


def _patterns(names: Names) -> list[str | int]:
    return [names] if isinstance(names, str | int) else [] if names is None else list(names)


def _carried(samples: Sequence[Observations], choice: Choice) -> list[set[int]]:
    """A column to carry must be in one of the samples, but need not be in both."""
    carried: list[set[int]] = [set() for _ in samples]
    for pattern in _patterns(choice.carry):
        errors = []
        for sample, places in zip(samples, carried, strict=True):
            try:
                places.update(sample.matching(pattern))
            except IclopsError as error:
                errors.append(error)
        if len(errors) == len(samples):
            raise errors[0]
    return carried


def _shared(samples: Sequence[Observations], places: list[list[int]]) -> list[list[int]]:
    """Two experiments seldom keep the same genes."""
    names = [{s.name(place) for place in own} for s, own in zip(samples, places, strict=True)]
    if not (shared := set.intersection(*names)):
        return places
    for sample, own in zip(samples, names, strict=True):
        if others := sorted(own - shared):
            log.warning(
                "%s: the other sample lacks %s, which stay as they are",
                sample.where,
                listed(others),
            )
    return [[p for p in own if s.name(p) in shared] for s, own in zip(samples, places, strict=True)]


def _measurements(
    samples: Sequence[Observations], places: list[list[int]], weights: list[Any], choice: Choice
) -> tuple[list[list[int]], list[Any]]:
    """Leave out what either sample shows to be no measurement, and find weights among that."""
    keys = [
        {place: folded(s.name(place)) if s.table.names else str(place) for place in own}
        for s, own in zip(samples, places, strict=True)
    ]
    spared = set()
    for side, (sample, own) in enumerate(zip(samples, keys, strict=True)):
        if sample.is_one_matrix:
            continue
        names, columns = sample.table.names, {place: sample.unchecked(place) for place in own}
        kinds = kinds_of_columns(names, columns)
        spared |= {own[place] for place in kinds}
        for place in (place for place, kind in kinds.items() if kind == COUNTER):
            message = "%s: column %s counts the rows, and stays as it is; %s"
            log.warning(message, sample.where, sample.name(place), _IF_MEASURED)
        if names and choice.firsts is not None:
            rest = {p: each for p, each in columns.items() if each is not None and p not in kinds}
            spared |= {own[place] for place in annotations_among(names, rest, choice.firsts)}
        for place in (place for place, kind in kinds.items() if kind == WEIGHT):
            name, values = sample.name(place), np.asarray(columns[place])
            if np.array_equal(values, weights[side]):
                continue
            is_certain = is_share_of_all(values) or any(own[place] not in k.values() for k in keys)
            if weights[side] is not None or not (is_certain and names):
                raise IclopsError(
                    f"{sample.where}: column {name} looks like a weight. If it is one, give it as "
                    f"--source-weights or --target-weights; {_IF_MEASURED}; or else --carry it"
                )
            log.warning("%s: column %s weighs the rows", sample.where, name)
            weights[side] = _weights(sample, name)[1]
    return [[place for place, key in own.items() if key not in spared] for own in keys], weights


def _weights(sample: Observations, given: Any) -> tuple[int | None, np.ndarray | None]:
    """The weights, and their place if they are a column."""
    if given is None:
        return None, None
    place, where = None, f"the weights of {sample.where}"
    if isinstance(given, str):
        place, column = sample.annotation(given)
        where = f"{sample.where}, column {given}"
        with withheld():  # the note would say that all other columns are passed over
            given = pd.to_numeric(column, "coerce") if place is None else sample.numbers([place])
    else:
        given = sample.in_row_order(given)
    values = as_array(where, given).astype(np.float64)
    if values.shape not in ((length := sample.table.length,), (length, 1)):
        raise IclopsError(f"{where}: the shape is {values.shape}, for {counted(length, 'row')}")
    values = values.ravel()
    if not (is_sound := np.isfinite(values) & (values >= 0)).all():
        row = int(is_sound.argmin())
        fault = "negative" if values[row] < 0 else "not a finite number"
        raise IclopsError(f"{where}: the weight in row {row + 1} is {fault} ({values[row]:g})")
    check_not_all_zero(where, values)
    return place, values


def check_not_all_zero(where: str, weights: np.ndarray) -> None:
    if (count := np.count_nonzero(weights > 1e-12 * weights.max())) < 2:
        fault = "all weights but one are" if count else "all weights are"
        raise IclopsError(f"{where}: {fault} zero; a side needs at least two points")
