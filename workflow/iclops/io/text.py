"""Read text however it was saved."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path

import chardet

from iclops.core.errors import IclopsError

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
# Among all the code pages that there are, a lone µ or é in a header would be guessed wrongly.
_ENCODINGS = (
    "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1",
)  # fmt: skip
_END_OF_FILE = "\x1a"  # as DOS marks it, and which would make a short text look binary


def format_of(path: Path) -> str:
    """A file's ending in lower case. That of `A.mtx.gz` is `.mtx`."""
    return (path.with_suffix("") if path.suffix.lower() in _DECOMPRESS else path).suffix.lower()


def read_text(path: Path) -> str:
    """The file's text, with plain line ends."""
    try:
        data = _DECOMPRESS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise IclopsError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    # All of it is looked at, since a table's only accent may be in its last row.
    found = chardet.detect(
        data.rstrip(_END_OF_FILE.encode()), max_bytes=len(data) + 1, include_encodings=_ENCODINGS
    )
    try:
        text = data.decode(found["encoding"] or "")
    except (LookupError, UnicodeDecodeError) as error:
        raise IclopsError(f"{path}: not a text file") from error
    if "\0" in text:
        raise IclopsError(f"{path}: not a text file")
    if "\r" in text:  # this search is far quicker than the one for two letters
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.replace("\xa0", " ").lstrip("\ufeff").rstrip(_END_OF_FILE)
