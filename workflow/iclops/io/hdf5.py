"""The arrays of an HDF5 file that is no netCDF, with those that it takes from other files.

xarray takes milliseconds for each group of such a file, and refuses axes that are partly named.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import h5py
import numpy as np

from iclops.core.errors import IclopsError
from iclops.io.stored_array import Arrays, Index, StoredArray

WELL_FIELDS = "t0_fields/", "t1_fields/", "t2_fields/"
"""The Well's groups of scalars, vectors and tensors."""


def hdf5_arrays(path: Path, files: ExitStack, is_transposed: bool) -> Arrays:
    """MATLAB stores an array with its axes reversed, which `is_transposed` undoes."""
    file, order = files.enter_context(h5py.File(path)), -1 if is_transposed else 1

    def raw(dataset: h5py.Dataset, index: Index) -> np.ndarray:
        return dataset[index[::-1]].T if is_transposed else dataset[index]

    arrays = {
        name: StoredArray(
            f"{path}, {name}",
            dataset.shape[::order],
            partial(raw, dataset),
            _dims(dataset)[::order],
            dataset.attrs,
            dataset.chunks and dataset.chunks[::order],
            sources=partial(_sources, f"{path}, {name}", dataset),
        )
        for name, dataset in _datasets(path, file, "", [])
    }
    if "dimensions" in file and any(name.startswith(WELL_FIELDS) for name in arrays):
        return _as_in_the_well(arrays, file["dimensions"])
    return arrays


def _datasets(
    path: Path, group: h5py.Group, prefix: str, seen: list[h5py.Group]
) -> Iterator[tuple[str, h5py.Dataset]]:
    """`visititems` would pass over external links. A soft link is a second name for an array."""
    for key in group:
        link = group.get(key, getlink=True)
        if key.startswith("#") or isinstance(link, h5py.SoftLink):
            continue
        if (item := group.get(key)) is None:
            raise IclopsError(
                f"{path}: {prefix}{key} links to {link.filename}, which lacks it or is missing"
            )
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            yield prefix + key, item
        elif isinstance(item, h5py.Group) and item not in seen:
            yield from _datasets(path, item, f"{prefix}{key}/", [*seen, group])


def _dims(dataset: h5py.Dataset) -> tuple[str, ...]:
    if "DIMENSION_LIST" not in dataset.attrs and "DIMENSION_LABELS" not in dataset.attrs:
        return ()
    return tuple(dim[0].name.rpartition("/")[2] if len(dim) else dim.label for dim in dataset.dims)


def _sources(where: str, dataset: h5py.Dataset) -> list[Path]:
    """HDF5 reads a part that is missing, or was never written, as zeros."""
    file = Path(dataset.file.filename)
    found = [file, *(Path(name) for name, *_ in dataset.external or ())]
    if not dataset.is_virtual:
        pieces = dataset.chunks and prod(-(-np.array(dataset.shape) // dataset.chunks))
        if dataset.id.get_num_chunks() < pieces if pieces else not dataset.id.get_storage_size():
            raise IclopsError(f"{where}: a part of it was never written; save the finished part")
        return found
    parts = dataset.virtual_sources()
    for name, inner in dict.fromkeys((part.file_name, part.dset_name) for part in parts):
        places = (
            [file]
            if name == "."
            else [file.parent / name, Path(name), file.with_name(Path(name).name)]
        )
        if (source := next(filter(Path.is_file, places), None)) is None:
            raise IclopsError(f"{where}: it takes a part from {name}, which is missing")
        with h5py.File(source) as other:
            if inner not in other:
                raise IclopsError(f"{where}: it takes a part from {name}, which has no {inner}")
            found += _sources(f"{source}, {inner}", other[inner])
    if sum(part.vspace.get_select_npoints() for part in parts) < dataset.size:
        raise IclopsError(f"{where}: a part of this virtual array has no source")
    return found


def _as_in_the_well(arrays: Arrays, dims: h5py.Group) -> Arrays:
    """The same arrays, with the axes that The Well's layout gives to a field that evolves."""
    space = dims.attrs.get("spatial_dims", sorted(set(dims) - {"time"}))
    renamed = {
        f"dimensions/{old}": f"dimensions/{new}"
        for old, new in zip(np.array(space, str), "xyz", strict=False)
    }
    named = ("task", "time", *"xyz"[: len(space)])
    found = {}
    for name, array in arrays.items():
        flags = [array.attributes.get(f"{a}_varying", True) for a in ("sample", "time", "dim")]
        if name.startswith(WELL_FIELDS) and all(map(np.all, flags)):
            array = replace(array, dims=(*named, *["channel"] * int(name[1])))
        elif not name.startswith(WELL_FIELDS):
            array = replace(array, is_coordinate=True)
        found[renamed.get(name, name)] = array
    return found
