"""The named arrays of a NumPy, MATLAB, torch, netCDF, Zarr or HDF5 file."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.files import blamed
from iclops.io.hdf5 import hdf5_arrays
from iclops.io.numpy_files import header_of
from iclops.io.stored_array import Arrays, Index, StoredArray
from iclops.io.xarray_files import is_netcdf, is_zarr, netcdf_arrays, zarr_arrays

ENDINGS = (
    ".npz", ".npy", ".mat", ".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf", ".zarr", ".pt", ".pth",
)  # fmt: skip
_SLAB_BYTES = 2**18


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def holds_arrays(path: Path) -> bool:
    return is_zarr(path) or (path.suffix.lower() in ENDINGS and not path.is_dir())


@contextmanager
def opened(path: Path) -> Iterator[Arrays]:
    if not path.exists():
        raise IclopsError(f"no such file: {path}")
    if not holds_arrays(path):
        raise IclopsError(f"{path}: expected a file that ends in {', '.join(ENDINGS)}")
    with ExitStack() as files:
        with blamed(path):
            arrays = _arrays(path, files)
        yield arrays


def _arrays(path: Path, files: ExitStack) -> Arrays:
    suffix = path.suffix.lower()
    if is_zarr(path):
        return zarr_arrays(path, files)
    if is_netcdf(path):
        return netcdf_arrays(path, files)
    if h5py.is_hdf5(path) or suffix in (".h5", ".hdf5", ".hdf", ".nc", ".nc4", ".cdf"):
        return hdf5_arrays(path, files, is_transposed=is_matlab(path))
    if is_matlab(path):
        return _matlab_arrays(path)
    if suffix in (".pt", ".pth"):
        return _torch_arrays(path)
    if suffix == ".npy":
        return {"array": _numpy_array(f"{path}, array", files.enter_context(path.open("rb")))}
    archive = files.enter_context(zipfile.ZipFile(path))
    members = {name.removesuffix(".npy"): archive.open(name) for name in archive.namelist()}
    return {name: _numpy_array(f"{path}, {name}", file) for name, file in members.items()}


def _numpy_array(where: str, file: IO[bytes]) -> StoredArray:
    """It is read in slabs along its outermost axis, since an archive cannot be mapped."""
    shape, is_fortran, dtype = header_of(file)
    start, order = file.tell(), -1 if is_fortran else 1
    length, *inner = shape[::order] or (1,)
    row_bytes = prod(inner) * dtype.itemsize

    def raw(index: Index) -> np.ndarray:
        outer, *rest = index[::order] or [slice(None)]
        rows, slabs = range(length)[outer], []
        count = max(1, _SLAB_BYTES // (row_bytes * rows.step))
        for taken in (rows[at : at + count] for at in range(0, len(rows), count)):
            file.seek(start + taken[0] * row_bytes)
            height = taken[-1] - taken[0] + 1
            slab = np.frombuffer(file.read(height * row_bytes), dtype).reshape(height, *inner)
            slabs.append(slab[:: rows.step, *rest].copy())
        return np.concatenate(slabs).T if is_fortran else np.concatenate(slabs)

    return StoredArray(where, shape, raw, chunks=(1, *inner)[::order])


def _matlab_arrays(path: Path) -> Arrays:
    """Before v7.3, an array can only be read whole."""
    from scipy.io import loadmat, whosmat

    @cache
    def whole(name: str) -> np.ndarray:
        return loadmat(path, variable_names=[name])[name]

    def raw(name: str, index: Index) -> np.ndarray:
        return whole(name)[index]

    return {
        name: StoredArray(f"{path}, {name}", shape, partial(raw, name), chunks=shape)
        for name, shape, kind in whosmat(path)
        if kind != "char"
    }


def _torch_arrays(path: Path) -> Arrays:
    """A tensor, or a dict or a list of tensors. Nothing else is unpickled."""
    from pickle import UnpicklingError

    import torch

    try:
        held = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except UnpicklingError as error:
        raise IclopsError(f"{path} holds more than tensors; save those alone") from error
    if not isinstance(held, dict):
        held = {"array": held} if torch.is_tensor(held) else dict(enumerate(held))

    def raw(tensor: Any, index: Index) -> np.ndarray:
        part = tensor[index]
        return (part.float() if part.element_size() < 4 else part).numpy(force=True)

    return {
        str(name): StoredArray(f"{path}, {name}", tuple(each.shape), partial(raw, each))
        for name, each in held.items()
        if torch.is_tensor(each)
    }
