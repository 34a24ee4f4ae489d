"""Read a user's stack of matrices."""

import io
from pathlib import Path

import numpy as np

from iclops.common.arrays import invert, real
from iclops.common.errors import IclopsError
from iclops.common.settings import MAX_DIM
from iclops.files.tables import read_numbers, read_numpy_file
from iclops.files.text import read_text


def read_matrices(*paths: Path) -> np.ndarray:
    """Read one stack from all of these files, and from the files in those that are folders."""
    files = [
        file
        for path in paths
        for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])
        if file == path or file.suffix.lower() in (".mtx", ".npy", ".csv")
    ]
    return checked_stack(str(paths[0]), [part for file in files for part in _read(file).items()])


def checked_stack(name: str, parts: list[tuple[str, np.ndarray]]) -> np.ndarray:
    """Join the parts into (count, d, d) invertible matrices, in the precision they came in."""
    stacks = [_as_stack(where, real(array, where)) for where, array in parts]
    for (where, _), stack in zip(parts, stacks, strict=True):
        if stack.shape[1] != stacks[0].shape[1]:
            raise IclopsError(f"{where}: size {stack.shape[1]}, not {stacks[0].shape[1]} as before")
        invert(stack.astype(np.float64), where)
    if sum(map(len, stacks)) < 2:
        raise IclopsError(f"{name}: at least two matrices are needed")
    matrices = np.concatenate(stacks)
    return matrices if matrices.dtype == np.float32 else matrices.astype(np.float64)


def _read(path: Path) -> dict[str, np.ndarray]:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        arrays = read_numpy_file(path)
        for name, array in arrays.items():
            if len(arrays) > 1 and array.ndim == 2 and array.shape[0] != array.shape[1]:
                raise IclopsError(f"{path}, {name}: shape {array.shape} is not that of a matrix A")
        return {f"{path}, {k}" if len(arrays) > 1 else str(path): v for k, v in arrays.items()}
    return {str(path): _read_market(path) if suffix in (".mtx", ".mm") else read_numbers(path)}


def _read_market(path: Path) -> np.ndarray:
    from scipy.io import mminfo, mmread

    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    # SciPy would read "1,5" as 1.
    if any("," in line for line in lines if not line.startswith("%")):
        raise IclopsError(f"{path}: Matrix Market numbers take a decimal point, not a comma")
    data = "\n".join([*lines, ""]).encode()
    try:
        _check_size(str(path), mminfo(io.BytesIO(data))[1])
        matrix = mmread(io.BytesIO(data))
    except ValueError as error:
        raise IclopsError(f"{path}: not a Matrix Market file ({error})") from error
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _as_stack(where: str, array: np.ndarray) -> np.ndarray:
    if array.size and array.ndim == 2 and len(array) % array.shape[1] == 0:
        array = array.reshape(-1, array.shape[1], array.shape[1])
    if not array.size or array.ndim != 3 or array.shape[1] != array.shape[2]:
        raise IclopsError(f"{where}: expected square matrices (count, d, d), found {array.shape}")
    _check_size(where, array.shape[1])
    return array


def _check_size(where: str, size: int) -> None:
    if size > MAX_DIM:
        raise IclopsError(f"{where}: matrices of size {size}; the limit is {MAX_DIM}")
