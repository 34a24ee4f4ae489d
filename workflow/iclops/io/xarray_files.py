"""Arrays whose axes have names, through xarray: netCDF, Zarr, and xarray's own."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import h5py
import numpy as np

from iclops.core.extras import needing
from iclops.io.axes import coordinate_role
from iclops.io.stored_array import Arrays, Index, StoredArray

# Each part is unpacked as it is read, and times are needed only as numbers.
_AS_STORED: dict[str, Any] = {
    "mask_and_scale": False,
    "decode_times": False,
    "decode_timedelta": False,
    "cache": False,
}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def is_netcdf(path: Path) -> bool:
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            return "_NCProperties" in file.attrs
    with path.open("rb") as stream:
        return stream.read(3) == b"CDF"


def netcdf_arrays(path: Path, files: ExitStack) -> Arrays:
    import xarray

    if h5py.is_hdf5(path):
        groups = xarray.open_groups(path, engine="h5netcdf", phony_dims="access", **_AS_STORED)
    else:
        groups = {"/": xarray.open_dataset(path, engine="scipy", **_AS_STORED)}
    return arrays_of(str(path), {name: files.enter_context(g) for name, g in groups.items()})


def zarr_arrays(path: Path, files: ExitStack) -> Arrays:
    import xarray

    with needing("zarr", "zarr"):
        import zarr

    root = zarr.open(path, mode="r")
    members = {"array": root} if isinstance(root, zarr.Array) else dict(root.members(None))
    plain: dict[str, Any] = {
        name: each for name, each in members.items() if isinstance(each, zarr.Array)
    }
    if "array" in plain or not all(map(_names_its_axes, plain.values())):  # which xarray needs
        return {
            name: StoredArray(f"{path}, {name}", a.shape, a.__getitem__, (), a.attrs, a.chunks)
            for name, a in plain.items()
        }
    with catch_warnings(action="ignore"):
        groups = xarray.open_groups(path, engine="zarr", consolidated=False, **_AS_STORED)
    return arrays_of(str(path), {name: files.enter_context(g) for name, g in groups.items()})


def _names_its_axes(array: Any) -> bool:
    names = getattr(array.metadata, "dimension_names", None)
    return bool(names or "_ARRAY_DIMENSIONS" in array.attrs or not array.shape)


def arrays_of(where: str, groups: dict[str, Any]) -> Arrays:
    """The variables of xarray's data sets, which are given by the paths of their groups."""
    from xarray.coders import CFDatetimeCoder

    arrays = {}
    for group, dataset in groups.items():
        variables = dataset.variables
        bounds = {each.attrs.get("bounds") for each in variables.values()}
        for key, variable in variables.items():
            name = f"{group}/{key}".lstrip("/")
            if variable.dtype.kind in "SUO" and coordinate_role(str(key)) != "time":
                continue
            if variable.dtype.kind == "M" and "units" in variable.encoding:
                variable = variable.copy(deep=False)  # dates count in their file's unit again
                variable.encoding = {"units": variable.encoding["units"], "dtype": np.float64}
                variable = CFDatetimeCoder().encode(variable)
            arrays[name] = StoredArray(
                f"{where}, {name}",
                variable.shape,
                partial(_part, variable),
                tuple(
                    "" if dim.startswith("phony_dim") else dim for dim in map(str, variable.dims)
                ),
                variable.attrs,
                variable.encoding.get("chunksizes") or variable.encoding.get("chunks"),
                is_coordinate=key in dataset.coords
                or key in bounds
                or variable.dtype.kind in "SUO",
                indexes={dim: variables[dim] for dim in variable.dims if dim in variables},
            )
    return arrays


def _part(variable: Any, index: Index) -> np.ndarray:
    return variable[index].values
