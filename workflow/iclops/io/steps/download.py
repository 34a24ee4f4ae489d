"""Download a data set from a list of mirrors. Whole files are kept across failed attempts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pooch

from iclops.core.errors import IclopsError
from iclops.core.job import Job

_RETRIES = 3
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}


def run(job: Job, name: str, checksums: dict[str, str], mirrors: list[str]) -> None:
    download(name, checksums, mirrors, job.scratch)
    for file in checksums:
        (job.scratch / file).rename(job.out / file)


def download(name: str, checksums: Mapping[str, str], mirrors: Sequence[str], into: Path) -> None:
    """Fetch each file that `into` lacks, from the first mirror that gives the right bytes."""
    downloader = pooch.HTTPDownloader(
        headers={"Accept-Encoding": "identity"}, hooks={"response": [_give_up, _keep_gzipped]}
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


def _give_up(response: Any, **_: Any) -> None:
    """pooch would ask again for a file that is missing or forbidden, but not after an OSError."""
    if not response.ok and response.status_code not in _PASSING_STATUSES:
        raise OSError(f"HTTP Error {response.status_code}: {response.reason}")


def _keep_gzipped(response: Any, **_: Any) -> None:
    """Some servers call a .gz file's own compression an encoding, which would then be undone."""
    if response.url.endswith(".gz"):
        response.raw.headers.discard("Content-Encoding")
