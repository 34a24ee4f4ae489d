"""Read text however it was saved."""

import codecs
from pathlib import Path

from iclops.common.errors import IclopsError


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16, UTF-32 or Windows-1252, with plain line ends."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror}") from error
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
            return text.lstrip("\ufeff").rstrip("\x1a")
    raise IclopsError(f"{path}: not a text file")


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    # Without a mark, UTF-16 shows in its zero bytes: every second one, for Latin text.
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if data[offset::2].count(0) > len(data) / 4:
            return [encoding]
    return ["utf-8", "cp1252", "latin-1"]
