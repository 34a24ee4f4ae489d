"""Checksummed downloads from a list of mirrors."""

import logging
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from iclops.common.errors import IclopsError

log = logging.getLogger(__name__)


def download(name: str, checksums: Mapping[str, str], mirrors: Sequence[str], into: Path) -> None:
    """Fetch each file that `into` lacks, from the first mirror that gives the right bytes."""
    import pooch

    for file, checksum in checksums.items():
        failures = []
        for url in (f"{mirror.rstrip('/')}/{file}" for mirror in mirrors):
            log.info("fetching %s", url)
            try:
                fetch = pooch.HTTPDownloader(timeout=30, chunk_size=2**16, progressbar=True)
                pooch.retrieve(url, checksum, file, into, downloader=fetch)
                break
            except ValueError:
                failures.append(f"{url}: the checksum is wrong")
            except OSError as error:
                failures.append(f"{url}: {error}")
        else:
            raise IclopsError("\n".join([*failures, _by_hand(name, checksums, mirrors)]))


def check_reachable(name: str, checksums: Mapping[str, str], mirrors: Sequence[str]) -> None:
    for url in map(urlsplit, mirrors):
        if url.scheme in getproxies() and not proxy_bypass(url.hostname or ""):
            return  # only the download itself can tell
        try:
            port = url.port or (443 if url.scheme == "https" else 80)
            socket.create_connection((url.hostname, port), timeout=5).close()
            return
        except OSError:
            continue
    raise IclopsError(f"no mirror of {name} can be reached. {_by_hand(name, checksums, mirrors)}")


def _by_hand(name: str, checksums: Mapping[str, str], mirrors: Sequence[str]) -> str:
    folder = "DIR" if len(checksums) == 1 else f"DIR/{name}"
    return (
        f"Get {', '.join(checksums)} from {mirrors[0]}, put them in {folder}/, "
        "and set `data_dir: DIR` in the config or ICLOPS_DATA=DIR."
    )
