"""Checksummed downloads from a list of mirrors."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pooch

from iclops.core.errors import IclopsError

_RETRIES = 3


def download(name: str, checksums: Mapping[str, str], mirrors: Sequence[str], into: Path) -> None:
    """Fetch each file that `into` lacks, from the first mirror that gives the right bytes."""
    downloader = pooch.HTTPDownloader(
        headers={"Accept-Encoding": "identity"}, hooks={"response": _keep_gzipped}
    )
    for file in checksums:
        failures = []
        for mirror in mirrors:
            source = pooch.create(into, mirror, registry=checksums, retry_if_failed=_RETRIES)
            try:
                source.fetch(file, downloader=downloader)
                break
            except (OSError, ValueError) as error:
                failures.append(f"{source.get_url(file)}: {error}\n")
        else:
            raise IclopsError(
                f"{''.join(failures)}Get {', '.join(checksums)} from {mirrors[0]}, put them in "
                f"{'DIR' if len(checksums) == 1 else f'DIR/{name}'}/, and set `data_dir: DIR` in "
                "the config or ICLOPS_DATA=DIR."
            )
        # pooch's files are private, and the cache may be shared.
        (into / file).chmod(into.stat().st_mode & 0o666)


def _keep_gzipped(response: Any, **_: Any) -> None:
    """Some servers call a .gz file's own compression an encoding, which would then be undone."""
    if response.url.endswith(".gz"):
        response.raw.headers.discard("Content-Encoding")
