"""Read a user's stack of matrices."""

from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.arrays import MOST_DENSE, invert, made_dense, real
from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed, log
from iclops.core.settings import MAX_DIM
from iclops.io.files import blamed, known_files
from iclops.io.missing import is_netcdf_fill
from iclops.io.numpy_files import read_numpy_file
from iclops.io.text import format_of

_MARKET = (".mtx", ".mm")
_ENDINGS = (*_MARKET, ".npy", ".npz", ".mat", ".csv")
_BLOCK = 2**22

Parts = list[tuple[str, Any]]
"""Arrays or sparse matrices, each with the words that name it in a message."""


def read_matrices(*paths: Path) -> np.ndarray:
    """Read one stack from all of these files, and from the files in those that are folders."""
    files = [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]
    stack = checked_stack(str(paths[0]), [part for file in files for part in _read(file)])
    log.info(
        "%s: %s of size %d%s",
        *(listed(paths), counted(len(stack), "matrix", "matrices"), stack.shape[1]),
        f", from {len(files):,} files" if files[1:] else "",
    )
    return stack


def _files_in(folder: Path) -> list[Path]:
    return known_files(folder, lambda f: format_of(f) in _ENDINGS and not f.is_dir(), _ENDINGS)


def checked_stack(name: str, parts: Parts) -> np.ndarray:
    """Join the parts into (count, d, d) invertible matrices, in the precision they came in."""
    shapes = [_stack_shape(where, real(array, where).shape) for where, array in parts]
    size, count = shapes[0][1] if shapes else 0, sum(shape[0] for shape in shapes)
    for (where, _), shape in zip(parts, shapes, strict=True):
        if shape[1] != size:
            raise IclopsError(f"{where}: size {shape[1]}, not {size} as before")
    if count * size**2 > MOST_DENSE and any(hasattr(array, "toarray") for _, array in parts):
        raise IclopsError(
            f"{name}: {count:,} matrices of size {size} have over {MOST_DENSE:,} entries "
            "when dense, the limit; use fewer"
        )
    single = parts and np.result_type(*{array.dtype for _, array in parts}) == np.float32
    matrices, start = np.empty((count, size, size), np.float32 if single else np.float64), 0
    for (where, array), shape in zip(parts, shapes, strict=True):
        stack, start = matrices[start : start + shape[0]], start + shape[0]
        dense = array if isinstance(array, np.ndarray) else made_dense(array, where)
        stack[:] = dense.real.reshape(shape)
        if stack.max() > 1e36 and is_netcdf_fill(stack).any():
            raise IclopsError(f"{where}: 9.97e36 is the fill value of a missing entry; replace it")
        step = max(1, _BLOCK // size**2)
        for first in range(0, len(stack), step):
            invert(stack[first : first + step].astype(np.float64), where, first)
    if count < 2:
        raise IclopsError(f"{name}: at least two matrices are needed, and it has {count}")
    return matrices


def _stack_shape(where: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 2 and all(shape) and shape[0] % shape[1] == 0:  # one matrix under another
        shape = shape[0] // shape[1], shape[1], shape[1]
    if len(shape) != 3 or not all(shape) or shape[1] != shape[2]:
        raise IclopsError(f"{where}: expected square matrices (count, d, d), found {shape}")
    if shape[1] > MAX_DIM:
        raise IclopsError(f"{where}: matrices of size {shape[1]}; the limit is {MAX_DIM}")
    return shape


def _read(path: Path) -> Parts:
    """Each reader is imported when it is needed, since a run plans with these arrays."""
    if format_of(path) in _MARKET:
        from iclops.io.market import read_market

        found = read_market(path)
        return [
            (f"{path}, part {n + 1}" if found[1:] else str(path), m) for n, m in enumerate(found)
        ]
    if path.suffix.lower() in (".npy", ".npz"):
        return _read_numpy(path)
    if path.suffix.lower() == ".mat":
        return _read_matlab(path)
    from iclops.io.tables import read_sheet

    sheet = read_sheet(path, None)
    if sheet.passed_over:
        log.info("%s: passed over %s", path, ", ".join(sheet.passed_over))
    return [(str(path), sheet.numbers(list(range(len(sheet.columns))), are_samples=False))]


def _read_numpy(path: Path) -> Parts:
    arrays = read_numpy_file(path)
    for name, array in arrays.items():
        if len(arrays) > 1 and array.ndim == 2 and array.shape[0] != array.shape[1]:
            raise IclopsError(f"{path}, {name}: shape {array.shape} is not that of a matrix A")
    return [(f"{path}, {k}" if len(arrays) > 1 else str(path), v) for k, v in arrays.items()]


def _read_matlab(path: Path) -> Parts:
    """A variable is one matrix, a cell array of them, or a stack A(:, :, k)."""
    from scipy.io import loadmat

    with blamed(path, "MATLAB file"):
        try:
            variables = {name: value for name, value in loadmat(path).items() if name[:2] != "__"}
        except NotImplementedError as error:
            raise IclopsError(f"{path}: save it from MATLAB with -v7, not -v7.3") from error
    parts, others = Parts(), []
    for name, value in variables.items():
        where, shape = f"{path}, {name}", value.shape
        if value.dtype == object:
            parts += [(f"{where}{{{n + 1}}}", cell) for n, cell in enumerate(value.ravel("F"))]
        elif len(shape) == 3 and shape[0] == shape[1] > 1:
            if shape[2] == shape[0]:
                log.warning("%s: the matrices are taken as %s(:, :, k)", where, name)
            parts.append((where, np.moveaxis(value, 2, 0)))
        elif len(shape) in (2, 3) and shape[-2] == shape[-1] > 1:
            parts.append((where, value))
        else:
            others.append(name)
    if others:
        log.warning("%s: passed over %s, as no square matrices", path, listed(others))
    return parts
