from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from iclops.core.errors import IclopsError
from iclops.core.paths import DataSetPath, existing
from iclops.core.settings import Count, as_list, refuse
from iclops.core.streams import stream
from iclops.operators.family import DescribedOperators, Operators
from iclops.operators.layout import Layout

if TYPE_CHECKING:
    from iclops.io.recordings import Recording

_Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
_MOST_VALUES = 2**20


class Recorded(DescribedOperators):
    """[Your own trajectories, or pairs of functions](forecasting.md#files), read from files.

    The tasks are split once into training and test tasks.
    """

    sentence = (
        "the tasks are recorded in {path}, and a share of {test_share} of them is kept for "
        "testing. One in {every} of their frames or pairs is used, and one in {stride} of the "
        "points along each axis"
    )

    path: Annotated[str, existing(DataSetPath)]
    """The path of a NumPy, MATLAB, torch, netCDF, Zarr or HDF5 file, or of a folder of such."""
    frames: _Names = ()
    """For trajectories: the name of their array, or a list of arrays with one for each channel. By
    default it is the file's only array."""
    inputs: _Names = ()
    """For pairs: the names of the arrays of input functions. The default is the array `inputs`."""
    outputs: _Names = ()
    """For pairs: the names of the arrays of output functions. The default is the array
    `outputs`."""
    axes: _Names = ()
    """The arrays' axes in order, each named `task`, `time` (or `pair`), `x`, `y` or `channel`."""
    every: Count = 1
    """A value k keeps every k-th frame, so that the model predicts k recorded steps at once."""
    stride: Count = 1
    """A value k keeps every k-th point along each axis of the grid. It must divide the number of
    points of a periodic grid."""
    test_share: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of the tasks that is kept for testing. A shift that names another file can set it
    to 1, to test on that whole file."""

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if bool(self.inputs) != bool(self.outputs) or (self.frames and self.inputs):
            refuse(("inputs", "name either the frames, or both the inputs and the outputs"))
        try:
            layout = self.layout
        except IclopsError as error:
            refuse(("path", str(error)))
        size = max(prod(layout.input_shape), prod(layout.output_shape))
        if size > _MOST_VALUES:
            refuse(("stride", f"a function has {size:,} values; the limit is {_MOST_VALUES:,}"))
        return self

    @cached_property
    def recording(self) -> "Recording":
        from iclops.io.recordings import open_recording

        names = [field for field in (self.frames, self.inputs, self.outputs) if field]
        return open_recording(
            Path(self.path), names, self.axes, self.every, self.stride, self.periodic
        )

    @property
    def _directions(self) -> tuple[int, ...]:
        return self.recording.first.directions

    @property
    def _has_y_first(self) -> bool:
        return self.recording.first.has_y_first and not self.axes

    @property
    def layout(self) -> Layout:
        channels = self.recording.channels
        return Layout(
            self.recording.grid, channels[0], channels[-1], self.periodic, not channels[1:]
        )

    @property
    def pairs(self) -> int:
        """The number of pairs that each task has."""
        return self.recording.length - self.layout.evolves

    def tasks(self, split: str, seed: int, count: int) -> np.ndarray:
        """By their numbers, since they may not fit in memory. Every seed has the same."""
        return self.numbers(split)[:count]

    def shift_fault(self, tested: Operators) -> str | None:
        if (fault := super().shift_fault(tested)) or not isinstance(tested, Recorded):
            return fault
        if not (scored := tested.recording.origins(tested.numbers(tested.scored_on))):
            return f"{tested.path} has no tasks left for {tested.scored_on}"
        if shared := scored & self.recording.origins(self.numbers("train")):
            return f"it would test on training tasks, from {min(shared)[0].name}"
        return None

    def numbers(self, split: str) -> np.ndarray:
        """The tasks of `train`, `validation` or `test`, in a fixed random order."""
        total = self.recording.tasks
        most = total if self.test_share == 1 else total - 1
        tested = max(1, min(most, round(self.test_share * total)))
        validation = max(1, round((total - tested) / 5)) if self.scored_on == "validation" else 0
        parts = np.split(stream(0, "split").permutation(total), [tested, tested + validation])
        return parts[["test", "validation", "train"].index(split)]
