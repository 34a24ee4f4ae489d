from functools import cached_property
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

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
    """[Your own trajectories, or pairs of functions](files.md#trajectories), read from files.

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
    """The arrays' axes in order, each named `task`, `time` (or `pair`), `x`, `y`, `z` or
    `channel`."""
    parameters: _Names = ()
    """The names of arrays with a number for each task. Like the next two, they are
    [conditions](operators.md#conditions): inputs that are not forecast."""
    static: _Names = ()
    """The names of fields that do not change, for each task or for all."""
    forcing: _Names = ()
    """The names of fields, or of numbers, that are known for each frame or pair."""
    mask: str | None = None
    """The points that [take no part](operators.md#masks): the name of an array that is true at
    them, `not NAME` if it is false at them, or `missing` for those where a task has NaN or a fill
    value."""
    coordinates: _Names = ()
    """For [scattered points](operators.md#scattered-points): the name of their array (points,
    directions), or a list with one for each direction."""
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
        if len(layout.box) > 3 or any(low == high for low, high in layout.box):
            refuse(("coordinates", "expected up to three directions, in each of which they vary"))
        if len(set(layout.conditions)) < len(layout.conditions):
            refuse(("path", f"two of its conditions have one name: {', '.join(layout.conditions)}"))
        size = max(prod(layout.input_shape), prod(layout.output_shape))
        if size > _MOST_VALUES:
            refuse(("stride", f"a function has {size:,} values; the limit is {_MOST_VALUES:,}"))
        return self

    @cached_property
    def recording(self) -> "Recording":
        from iclops.io.known_arrays import KnownNames
        from iclops.io.recordings import open_recording

        names = [field for field in (self.frames, self.inputs, self.outputs) if field]
        path, known = Path(self.path), KnownNames(**self._known)
        return open_recording(path, names, self.axes, self.every, self.stride, self.periodic, known)

    @property
    def _known(self) -> dict[str, Any]:
        """The keys that name arrays besides the values. A model's file keeps them."""
        keys = "parameters", "static", "forcing", "mask", "coordinates"
        return {key: value for key in keys if (value := getattr(self, key))}

    @property
    def _short_name(self) -> str:
        return Path(self.path).resolve().stem

    def _count(self, split: str, asked: int) -> int:
        return min(asked, len(self.numbers(split)))

    @property
    def _directions(self) -> tuple[int, ...]:
        return self.recording.first.directions

    @property
    def _has_y_first(self) -> bool:
        return self.recording.first.has_y_first and not self.axes

    @cached_property
    def layout(self) -> Layout:
        found = self.recording
        return Layout(
            *(found.grid, found.channels[0], found.channels[-1], self.periodic),
            evolves=not found.channels[1:],
            names=self.channel_names or found.channel_names,
            conditions=tuple(found.conditions),
            masked=bool(self.mask),
            box=found.box(),
        )

    @property
    def pairs(self) -> int:
        """The number of pairs that each task has."""
        return self.recording.length - self.layout.evolves

    def tasks(self, split: str, seed: int, count: int) -> np.ndarray:
        """By their numbers, since they may not fit in memory. Every seed has the same."""
        return self.numbers(split)[:count]

    def _overlap(self, tested: Operators) -> str | None:
        if not isinstance(tested, Recorded):
            return None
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
