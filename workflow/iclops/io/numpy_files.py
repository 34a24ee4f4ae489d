"""NumPy's .npy and .npz files. Nothing is unpickled."""

import io
from pathlib import Path
from typing import IO, Any

import numpy as np

from iclops.core.arrays import made_dense, real
from iclops.core.errors import IclopsError
from iclops.io.files import blamed


def read_numpy_file(path: Path, data: bytes | None = None) -> dict[str, Any]:
    """The arrays of an .npz by name, or the one array of an .npy or of SciPy's sparse matrix.

    `data` is the file's, if it has been read already.
    """
    try:
        with path.open("rb") if data is None else io.BytesIO(data) as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror or error}") from error
    except Exception as error:  # a damaged header or archive raises whatever it runs into
        raise IclopsError(
            f"{path}: not a whole NumPy file of plain arrays (pickled objects are never loaded)"
        ) from error
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise IclopsError(f"{path}: the archive holds other files than NumPy arrays")
    if not {"format", "shape", "data"} <= arrays.keys():
        return arrays
    from scipy.sparse import load_npz

    with blamed(path, "sparse matrix"):
        return {"matrix": load_npz(path)}


def only_array(path: Path, data: bytes | None = None) -> np.ndarray:
    arrays = read_numpy_file(path, data)
    if len(arrays) != 1:
        raise IclopsError(f"{path}: expected one array, found {', '.join(arrays) or 'none'}")
    (array,) = arrays.values()
    return real(array if isinstance(array, np.ndarray) else made_dense(array, str(path)), str(path))


def header_of(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An .npy file's shape, whether it is in Fortran's order, and its type."""
    headers = np.lib.format
    is_first_version = headers.read_magic(file) == (1, 0)
    read = headers.read_array_header_1_0 if is_first_version else headers.read_array_header_2_0
    return read(file)
