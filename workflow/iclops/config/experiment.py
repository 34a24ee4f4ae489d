"""An experiment with its sweep expanded and its shifts applied."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from iclops.config.schema import Outline
from iclops.report.settings import KEY_COLUMNS, Selection


@dataclass(frozen=True)
class Point:
    """One combination of the swept values. An experiment without a sweep has one point."""

    settings: Any
    """The sections `tasks`, `model`, `train` and so on, in the kind's schema."""
    swept: dict[str, Any]
    """The values of the swept settings, by column name."""
    problems: dict[str, Any]
    """The problem of each test by the name of its shift, starting with `none`."""
    lengths: tuple[int, ...] = ()
    """Its own test lengths, if they are coupled to another setting."""

    def is_among(self, where: Selection) -> bool:
        return all(self.swept.get(column) in values for column, values in where.items())


@dataclass(frozen=True)
class Experiment:
    outline: Outline
    seeds: tuple[int, ...]
    test: Any
    """The section `test`, in the kind's schema."""
    points: list[Point]
    shift_values: dict[str, dict[str, Any]]
    """For each shift that a sweep made: its swept values, by column name."""
    has_untrained: bool

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def points_by_seed(self) -> dict[int, list[Point]]:
        found = dict.fromkeys(self.seeds, self.points)
        if more := self.outline.more_seeds:
            chosen = [point for point in self.points if point.is_among(more.where)]
            found |= {seed: chosen for seed in more.seeds if seed not in found}
        return found

    @property
    def sweeps(self) -> list[str]:
        """The columns of the swept settings."""
        return _columns([point.swept for point in self.points])

    @property
    def shift_sweeps(self) -> list[str]:
        """The columns of the settings that are swept inside a shift."""
        return _columns(self.shift_values.values())

    @property
    def columns(self) -> list[str]:
        """The columns of its metrics that tell one row of a seed from another."""
        step = ["step"] * self.has_snapshots
        return [*KEY_COLUMNS, *self.sweeps, *self.shift_sweeps, *self.test.extra_columns, *step]

    @property
    def has_snapshots(self) -> bool:
        return any(getattr(point.settings.train, "snapshots", ()) for point in self.points)

    def at(self, point: Point) -> "Experiment":
        """With the test lengths of this point alone, where those follow another setting."""
        lengths = {"prompt_length": point.lengths or self.test.prompt_length}
        return replace(self, test=self.test.model_copy(update=lengths))

    @property
    def numeric_sweeps(self) -> list[str]:
        return _numeric([point.swept for point in self.points])

    @property
    def numeric_shift_sweeps(self) -> list[str]:
        return _numeric(self.shift_values.values())


def _columns(rows: Collection[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _numeric(rows: Collection[dict[str, Any]]) -> list[str]:
    """The columns that can be a figure's axis: those of two numbers or more."""
    found = []
    for column in _columns(rows):
        values = [row[column] for row in rows if column in row]
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            found.append(column)
    return found
