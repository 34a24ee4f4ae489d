"""What the channels, the times and the places of frames are called, and their units."""

from typing import NamedTuple, Self

import numpy as np


class Axis(NamedTuple):
    name: str
    values: np.ndarray | None = None
    units: str = ""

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

    @classmethod
    def plain(cls, axes: int, channels: int) -> Self:
        """For frames of which nothing is said."""
        names = "uvw"[:channels] if channels <= 3 else [f"u{n + 1}" for n in range(channels)]
        return cls(tuple(names), Axis("t"), tuple(Axis(name) for name in "xy"[:axes]))
