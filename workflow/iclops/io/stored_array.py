"""An array in a user's file, which is read only when and where asked."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from iclops.core.arrays import real
from iclops.io.files import blamed
from iclops.io.times import times_and_units

Index = tuple[slice, ...]

_PACKING = "scale_factor", "add_offset"
_MASKING = "_FillValue", "missing_value", "_Unsigned"


@dataclass(frozen=True)
class StoredArray:
    where: str
    shape: tuple[int, ...]
    raw: Callable[[Index], np.ndarray]
    """Gives a part as it is stored. The index has a slice for each axis."""
    dims: tuple[str, ...] = ()
    """The file's names for the axes, if it has any. An axis without one has ''."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None
    """The shape of the pieces that can only be read whole."""
    is_coordinate: bool = False
    """Whether the file says that it only describes other arrays."""
    sources: Callable[[], list[Path]] = list
    """Checks that all its parts are there, and gives the other files that hold any."""
    indexes: Mapping[str, Any] = field(default_factory=dict)
    """xarray's variable along each of its dimensions that has one, which may hold text."""

    def read(self, index: Index | None = None) -> np.ndarray:
        """Real numbers, unpacked, and with NaN for a fill value."""
        with blamed(self.where):
            return self._numbers(self.raw(index or (slice(None),) * len(self.shape)))

    def read_coordinates(self) -> tuple[np.ndarray, Mapping[str, Any]]:
        """With their attributes. Dates become seconds from the first, which the units then name."""
        with blamed(self.where):
            raw = np.asarray(self.raw((slice(None),) * len(self.shape)))
            if raw.dtype.kind == "m":
                return raw / np.timedelta64(1, "s"), {**self.attributes, "units": "seconds"}
            if raw.dtype.kind in "MSUO":
                times, units = times_and_units(raw.astype(str).ravel().tolist(), self.where)
                return times.reshape(raw.shape), {**self.attributes, "units": units}
            return self._numbers(raw), self.attributes

    def _numbers(self, raw: np.ndarray) -> np.ndarray:
        part = np.asarray(raw)
        if part.dtype.names == ("real", "imag"):  # as MATLAB stores complex numbers in HDF5
            part = part["real"] + 1j * part["imag"]
        return real(
            _decoded(part, self.attributes) if part.dtype.kind in "iuf" else part, self.where
        )


Arrays = dict[str, StoredArray]


def _decoded(part: np.ndarray, attributes: Mapping[str, Any]) -> np.ndarray:
    """By the CF conventions, in float64. xarray leaves the valid range to its callers."""
    values = part
    encoding = {
        key: np.float64(np.ravel(attributes[key])[0]) for key in _PACKING if key in attributes
    }
    if encoding := encoding | {key: attributes[key] for key in _MASKING if key in attributes}:
        import xarray

        packed = xarray.Dataset({"part": ("entry", part.ravel(), encoding)})
        with catch_warnings(action="ignore"):  # of several fill values, which all count
            values = xarray.decode_cf(packed).part.values.reshape(part.shape)
    low, high = attributes.get("valid_range", map(attributes.get, ("valid_min", "valid_max")))
    if low is None and high is None:
        return values
    outside = np.zeros((2, *part.shape), bool)
    for limit, is_beyond in ((low, np.less), (high, np.greater)):
        if np.asarray(limit).dtype.kind in "iuf" and "_Unsigned" not in attributes:
            outside |= is_beyond([part, values], limit)
    # Files give the range of the packed values or of the unpacked ones, whatever its type.
    is_invalid = min(outside, key=np.count_nonzero)
    return np.where(is_invalid, np.nan, values) if is_invalid.any() else values
