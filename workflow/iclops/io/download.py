"""Checksummed downloads from a list of mirrors."""

import gzip
import hashlib
import logging
import shutil
import socket
import string
import time
import zlib
from collections.abc import Mapping, Sequence
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass, urlopen

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError

log = logging.getLogger(__name__)

PAUSES = (1, 3, 9)
"""The seconds before each further try, after a fault that may pass."""
_PORTS = {"http": 80, "https": 443}
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


def download(name: str, checksums: Mapping[str, str], mirrors: Sequence[str], into: Path) -> None:
    """Fetch each file that `into` lacks, from the first mirror that gives the right bytes."""
    for file, checksum in checksums.items():
        if (into / file).exists() and _matches(into / file, checksum):
            continue
        failures = []
        for url in (f"{mirror.rstrip('/')}/{file}" for mirror in mirrors):
            try:
                _fetch_patiently(url, checksum, into / file)
                break
            except (
                IclopsError,
                OSError,
                HTTPException,
                EOFError,
                UnicodeError,
                zlib.error,
            ) as error:
                failures.append(f"{url}: {error}")
        else:
            raise IclopsError("\n".join([*failures, _by_hand(name, checksums, mirrors)]))


def _fetch_patiently(url: str, checksum: str, path: Path) -> None:
    for pause in PAUSES:
        try:
            return _fetch(url, checksum, path)
        except (OSError, IncompleteRead, EOFError) as error:
            if not _may_pass(error):
                raise
            log.info("%s; trying again in %g s", error, pause)
            time.sleep(pause)
    return _fetch(url, checksum, path)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, HTTPError):
        return error.code in _PASSING_STATUSES
    return isinstance(
        getattr(error, "reason", error), ConnectionError | TimeoutError | IncompleteRead | EOFError
    )


def _fetch(url: str, checksum: str, path: Path) -> None:
    log.info("fetching %s", url)
    _address(url)
    with (
        urlopen(quote(url, safe=string.punctuation), timeout=30) as response,
        replacing(path) as partial,
    ):
        with partial.open("wb") as file:
            shutil.copyfileobj(response, file)
        if missing := getattr(response, "length", 0):
            raise ConnectionError(f"the connection was cut, {missing:,} bytes before the end")
        # Servers say `gzip` both of a .gz file as it is, and of a file that they have compressed.
        if "gzip" in response.headers.get("Content-Encoding", "") and not _matches(
            partial, checksum
        ):
            partial.write_bytes(gzip.decompress(partial.read_bytes()))
        if _matches(partial, checksum):
            return
        if response.length is None and not response.chunked:  # nothing says where the file ends
            raise ConnectionError("the connection was cut, or the checksum is wrong")
        raise IclopsError("the checksum is wrong")


def _matches(path: Path, checksum: str) -> bool:
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest() == expected


def check_reachable(name: str, checksums: Mapping[str, str], mirrors: Sequence[str]) -> None:
    failures = []
    for mirror in mirrors:
        try:
            scheme, host, port = _address(mirror)
            # Behind a proxy, only the download itself can tell.
            if scheme not in getproxies() or proxy_bypass(host):
                socket.create_connection((host, port), timeout=5).close()
            return
        except (IclopsError, OSError, UnicodeError) as error:
            failures.append(f"{mirror}: {error}")
    raise IclopsError(
        f"no mirror of {name} can be reached ({'; '.join(failures)}). "
        f"{_by_hand(name, checksums, mirrors)}"
    )


def _address(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    except ValueError as error:
        raise IclopsError(f"not a valid URL ({error})") from error
    raise IclopsError("not a valid URL; it must start with http:// or https:// and a host")


def _by_hand(name: str, checksums: Mapping[str, str], mirrors: Sequence[str]) -> str:
    folder = "DIR" if len(checksums) == 1 else f"DIR/{name}"
    return (
        f"Get {', '.join(checksums)} from {mirrors[0]}, put them in {folder}/, "
        "and set `data_dir: DIR` in the config or ICLOPS_DATA=DIR."
    )
