"""Read text however it was saved."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable
from pathlib import Path

from iclops.core.errors import IclopsError

_DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}


def format_of(path: Path) -> str:
    """A file's ending in lower case. That of `A.mtx.gz` is `.mtx`."""
    return (path.with_suffix("") if path.suffix.lower() in _DECOMPRESS else path).suffix.lower()


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with plain line ends."""
    try:
        data = _DECOMPRESS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise IclopsError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            if "\r" in text:  # this search is far quicker than the one for two letters
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            return text.replace("\xa0", " ").lstrip("\ufeff").rstrip("\x1a")
    raise IclopsError(f"{path}: not a text file")


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    # Without a mark, UTF-16 shows in its zero bytes: every second one, for Latin text.
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if b"\0" in data and data[offset::2].count(0) > len(data) / 4:
            return [encoding]
    return ["utf-8", "cp1252", "latin-1"]
