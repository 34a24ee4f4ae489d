"""The named arrays of a NumPy, MATLAB or HDF5 file, which are read only when and where asked."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np

from iclops.common.errors import IclopsError
from iclops.files.numpy_files import shape_in, shapes_in

ENDINGS = (".npz", ".npy", ".mat", ".h5", ".hdf5", ".hdf", ".nc")
Shapes = dict[str, tuple[int, ...]]
Reader = Callable[[str, tuple[int | slice, ...]], np.ndarray]
"""Gives a part of the array with this name. The index has an entry for each axis."""


def is_matlab(path: Path) -> bool:
    return path.suffix.lower() == ".mat"


def shapes_of(path: Path) -> Shapes:
    if path.suffix.lower() not in ENDINGS:
        raise IclopsError(f"{path}: expected a file that ends in {', '.join(ENDINGS)}")
    with _blamed(path):
        if h5py.is_hdf5(path):
            return _hdf5_shapes(path)
        if is_matlab(path):
            from scipy.io import whosmat

            return {name: shape for name, shape, kind in whosmat(path) if kind != "char"}
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return {"array": shape_in(file)}
        return shapes_in(path)


@contextmanager
def reading(path: Path, scratch: Path | None = None) -> Iterator[Reader]:
    """An archive's arrays are unpacked under `scratch`, so that they need not fit in memory."""
    with TemporaryDirectory(dir=scratch) as folder:
        opened: dict[str, Any] = {}
        hdf5 = h5py.File(path) if h5py.is_hdf5(path) else None

        def read(name: str, index: tuple[int | slice, ...]) -> np.ndarray:
            with _blamed(path):
                if hdf5 is None:
                    if name not in opened:
                        opened[name] = _opened(path, name, folder)
                    part = opened[name][index]
                else:  # MATLAB stores an array with its axes reversed
                    part = hdf5[name][index[::-1]].T if is_matlab(path) else hdf5[name][index]
            if part.dtype.kind not in "biuf":
                raise IclopsError(
                    f"{path}, {name}: expected real numbers of one shape, and found {part.dtype}"
                )
            return part

        try:
            yield read
        finally:
            if hdf5 is not None:
                hdf5.close()


def _hdf5_shapes(path: Path) -> Shapes:
    shapes = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape and not name.startswith("#"):
            shapes[name] = item.shape[::-1] if is_matlab(path) else item.shape

    with h5py.File(path) as file:
        file.visititems(note)
    return shapes


def _opened(path: Path, name: str, folder: str) -> np.ndarray:
    if is_matlab(path):
        from scipy.io import loadmat

        return loadmat(path, variable_names=[name])[name]
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            path = Path(archive.extract(f"{name}.npy", folder))
    return np.load(path, mmap_mode="r")


@contextmanager
def _blamed(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise IclopsError(f"no such file: {path}") from error
    except Exception as error:  # a damaged file raises whatever its parser runs into
        raise IclopsError(f"{path}: not a whole file of plain arrays ({error})") from error
