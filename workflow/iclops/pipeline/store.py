"""The cache: each step's artefacts in a folder named by the hash of all that made them.

A folder counts only once its manifest exists, and that is written last.
"""

import errno
import fcntl
import json
import os
import shutil
import zlib
from pathlib import Path
from typing import IO, Any

from iclops.common.errors import IclopsError
from iclops.common.weights import FORMAT_VERSION

RESULTS = Path("results")
STORE = RESULTS / "store"
MANIFEST = "manifest.json"
RULES = (
    "download", "load", "pretrain", "encode", "generate", "discretise",
    "train", "evaluate", "summarise", "draw",
)  # fmt: skip


def folder(address: str) -> Path:
    """A step's address is `rule/hash`."""
    return STORE / address


def manifest_path(address: str) -> Path:
    return folder(address) / MANIFEST


def spec_path(address: str) -> Path:
    return STORE / "specs" / f"{address}.json"


def log_path(address: str) -> Path:
    return STORE / "logs" / f"{address}.log"


def scratch(address: str) -> Path:
    """Unfinished output and resume state. Snakemake does not know of it, so a kill leaves it."""
    return STORE / "partial" / address


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, data: bytes) -> None:
    """Write the file whole or not at all, and only if it would change."""
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def commit(address: str, made: Path, record: dict[str, Any]) -> None:
    files = {
        file.relative_to(made).as_posix(): [file.stat().st_size, _checksum(file)]
        for file in sorted(made.rglob("*"))
        if file.is_file()
    }
    shutil.rmtree(folder(address), ignore_errors=True)
    folder(address).parent.mkdir(parents=True, exist_ok=True)
    made.rename(folder(address))
    write_json(manifest_path(address), {**record, "files": files})


def damage(address: str, thorough: bool = False) -> str | None:
    """What is wrong with a stored step: by the sizes of its files, or also by their checksums."""
    try:
        files = read_json(manifest_path(address))["files"]
    except (ValueError, KeyError):
        return f"{manifest_path(address)} is damaged"
    for name, (size, checksum) in files.items():
        file = folder(address) / name
        if not file.is_file():
            return f"{file} is missing"
        if (found := file.stat().st_size) != size:
            return f"{file} is truncated or damaged ({found} bytes, not {size})"
        if thorough and _checksum(file) != checksum:
            return f"{file} is damaged (its checksum is wrong)"
    return None


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def lock(path: Path, wait: bool = False) -> IO[bytes] | None:
    """Lock until the file is closed or the process dies, however it dies. None if it is taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Read-only is enough for a local lock, and lets users share one; NFS wants it writable.
    mode = "rb" if path.exists() and not os.access(path, os.W_OK) else "ab"
    file = path.open(mode)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        # Some cluster file systems have no locks. Runs go ahead there, unguarded.
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            file.close()
            return None
    return file


def lock_results() -> IO[bytes]:
    if held := lock(STORE / "lock"):
        return held
    raise IclopsError(
        f"another run is using {RESULTS.resolve()}; wait for it to end, or use another directory"
    )
