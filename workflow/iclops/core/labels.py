"""What the channels, the times and the places of frames are called, and their units."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np


class Axis(NamedTuple):
    name: str
    values: np.ndarray | None = None
    units: str = ""
    attributes: Mapping[str, str] = {}
    """As netCDF has them. The units of dates are here in full, as in `days since 2026-01-31`."""
    heading: str = ""
    """The file's name for the dimension or the column, which may differ from the coordinates'."""

    @property
    def step(self) -> float:
        """The mean step, which is negative if the values fall, and 1 if they give none."""
        if self.values is None or len(self.values) < 2:
            return 1.0
        return (float(self.values[-1]) - float(self.values[0])) / (len(self.values) - 1)


class Labels(NamedTuple):
    channels: tuple[str, ...]
    time: Axis
    space: tuple[Axis, ...]
    units: tuple[str, ...] = ()
    """Those of the channels, if any has some."""

    @classmethod
    def plain(cls, axes: int, channels: int) -> Self:
        """For frames of which nothing is said."""
        names = "uvw"[:channels] if channels <= 3 else [f"u{n + 1}" for n in range(channels)]
        return cls(tuple(names), Axis("t"), tuple(Axis(name) for name in "xyz"[:axes]))
