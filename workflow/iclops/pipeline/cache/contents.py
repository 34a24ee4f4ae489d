"""Digests of users' files, as the types in `iclops.core.paths` describe them."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from iclops.core import paths
from iclops.core.errors import IclopsError
from iclops.core.fingerprint import digest
from iclops.core.paths import ParsedPath
from iclops.core.walk import files_in


@cache
def bytes_digest(path: Path, hidden: bool) -> str:
    """Digest of a file's bytes and ending, or of a folder's files and their names."""
    if path.is_dir():
        # A link that leads nowhere, such as an editor's lock, has no bytes to be read.
        files = [file for file in files_in(path, hidden) if (path / file).is_file()]
        return digest(
            repr([(file.as_posix(), bytes_digest(path / file, hidden)) for file in files])
        )
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20] + path.suffix.lower()
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror}") from error


@cache
def arrays_digest(kind: type[ParsedPath], path: str) -> str:
    """Digest of the arrays that are read from a file."""
    read = kind(path).read()
    arrays = (read,) if isinstance(read, np.ndarray) else read
    return digest(repr([(a.dtype.str, a.shape, digest(np.asarray(a).tobytes())) for a in arrays]))


def forget() -> None:
    """Look at every file afresh from here on."""
    bytes_digest.cache_clear()
    arrays_digest.cache_clear()
    paths.forget()
