"""An experiment with its sweep expanded and its shifts applied."""

from dataclasses import dataclass
from typing import Any

from iclops.pipeline.config.schema import Outline


@dataclass(frozen=True)
class Point:
    """One combination of the swept values. An experiment without a sweep has one point."""

    settings: Any
    """The sections `tasks`, `model`, `train` and so on, in the kind's schema."""
    swept: dict[str, Any]
    """The values of the swept settings, by column name."""
    problems: dict[str, Any]
    """The problem of each test by the name of its shift, starting with `none`."""


@dataclass(frozen=True)
class Experiment:
    outline: Outline
    seeds: tuple[int, ...]
    test: Any
    """The section `test`, in the kind's schema."""
    points: list[Point]

    @property
    def name(self) -> str:
        return self.outline.name

    @property
    def sweeps(self) -> list[str]:
        """The columns of the swept settings."""
        return list(dict.fromkeys(column for point in self.points for column in point.swept))

    @property
    def numeric_sweeps(self) -> list[str]:
        """The swept columns that can be a figure's axis: those of two numbers or more."""
        found = []
        for column in self.sweeps:
            values = [point.swept[column] for point in self.points if column in point.swept]
            if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
                found.append(column)
        return found
