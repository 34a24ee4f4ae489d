"""Locks that end with the process that holds them, however it ends."""

import fcntl
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import IO

from iclops.core.errors import IclopsError
from iclops.pipeline.cache.store import RESULTS, STORE

log = logging.getLogger(__name__)


def lock(path: Path, wait: bool = False) -> IO[bytes] | None:
    """Hold the lock until the file is closed. None means that another process holds it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Read-only is enough for a local lock, and lets users share one; NFS wants it writable.
    file = path.open("rb" if path.exists() and not os.access(path, os.W_OK) else "ab", buffering=0)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    except OSError as error:
        # Cluster file systems without locks give many different error numbers.
        log.warning("%s cannot be locked (%s), so nothing keeps a second run out", path, error)
    with suppress(OSError):
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}".encode())
    return file


def holder(path: Path) -> str:
    """Who holds a lock, as it wrote into the file."""
    with suppress(OSError):
        if text := path.read_text(errors="replace"):
            return text
    return "another process"


def lock_results() -> IO[bytes]:
    if held := lock(STORE / "lock"):
        return held
    raise IclopsError(
        f"another run is using {RESULTS.resolve()} ({holder(STORE / 'lock')}); "
        "wait for it to end, or use another directory"
    )
