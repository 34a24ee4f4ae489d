"""The cache: each step's artefacts, in a folder of their own.

A step's **key** is `rule/hash`, where the hash covers all that decides its result. Its **address**
is `rule/label-hash`, and names its folder, spec and log. The label is for people: it says which
experiment and seed the step was first computed for. A folder counts only once its manifest exists,
and that is written last.
"""

import json
import shutil
import zlib
from pathlib import Path
from typing import Any

from iclops.core.atomic import write_file
from iclops.core.fingerprint import digest
from iclops.core.weights import FORMAT_VERSION

RESULTS = Path("results")
STORE = RESULTS / "store"
REDO = STORE / "specs" / "redo"
MANIFEST = "manifest.json"
FAILURE = "error: "
"""The last message in a failed job's log starts with this."""
RULES = (
    "download", "load", "pretrain", "encode", "generate", "reduce", "discretise",
    "train", "evaluate", "summarise", "draw", "overlay",
)  # fmt: skip

# Raise this when a manifest's fields change. Earlier ones then fail their check, and are rebuilt.
_MANIFEST_LAYOUT = 3

Checksums = dict[str, list[int]]
"""The size and CRC-32 of each file, by its path from some folder."""


def folder(address: str) -> Path:
    return STORE / address


def manifest_path(address: str) -> Path:
    return STORE / f"{address}/{MANIFEST}"


def spec_path(address: str) -> Path:
    return STORE / f"specs/{address}.json"


def log_path(address: str) -> Path:
    return STORE / f"logs/{address}.log"


def scratch(address: str) -> Path:
    """Unfinished output and resume state. Snakemake does not know of it, so a kill leaves it."""
    return STORE / f"partial/{address}"


def board(address: str) -> Path:
    """A training's events for TensorBoard."""
    return STORE / f"tensorboard/{address}"


def lock_path(address: str) -> Path:
    return STORE / f"partial/{address}.lock"


def opened_path(key: str) -> Path:
    """The list of the files that a user's code has opened. See `opened.py`."""
    return STORE / f"opened/{key}.json"


def rule_of(address: str) -> str:
    return address.partition("/")[0]


def key_of(address: str) -> str:
    rule, _, name = address.partition("/")
    return f"{rule}/{name.rpartition('-')[2]}"


def title_of(address: str) -> str:
    """The address as it is shown to people, such as `train digits-seed0`."""
    rule, _, name = address.partition("/")
    return f"{rule} {name.rpartition('/')[2] if rule == 'publish' else name.rpartition('-')[0]}"


def addresses() -> dict[str, str]:
    """The address of every step that is finished or begun, by its key."""
    found: dict[str, str] = {}
    for rule in RULES:
        begun = [path for path in sorted(scratch(rule).glob("*")) if path.is_dir()]
        finished = [path.parent for path in sorted(folder(rule).glob(f"*/{MANIFEST}"))]
        found |= {key_of(f"{rule}/{path.name}"): f"{rule}/{path.name}" for path in begun + finished}
    return found


def write_json(path: Path, content: dict[str, Any], indent: int | None = None) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=indent)
    write_file(path, text + "\n")


def read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def read_record(path: Path) -> dict[str, Any] | None:
    """A manifest or a record of published files. None if it is missing or unreadable."""
    try:
        record = read_json(path)
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and "files" in record else None


def manifest(address: str) -> dict[str, Any] | None:
    """None unless the manifest is whole, and was written for this very step."""
    record = read_record(manifest_path(address)) or {}
    is_sound = record.get("checksum") == _record_checksum(record)
    return record if is_sound and record["key"] == key_of(address) else None


def contents(record: dict[str, Any]) -> str:
    """Digest of the checksums in a manifest. Two computations with equal output have the same."""
    return digest(json.dumps(record["files"]))


def commit(address: str, made: Path, record: dict[str, Any]) -> None:
    """Move a finished step's folder into the store."""
    shutil.rmtree(folder(address), ignore_errors=True)
    folder(address).parent.mkdir(parents=True, exist_ok=True)
    made.rename(folder(address))
    # The inode tells a step that was computed here from a copy, whose code may be anyone's.
    record = record | {"key": key_of(address), "inode": folder(address).stat().st_ino}
    write_json(manifest_path(address), record | {"checksum": _record_checksum(record)}, 1)


def _record_checksum(record: dict[str, Any]) -> int:
    rest = {
        key: value for key, value in record.items() if key not in ("checksum", "format_version")
    }
    return zlib.crc32(json.dumps(rest).encode(), _MANIFEST_LAYOUT)


def checksums(root: Path, names: list[str]) -> Checksums:
    return {name: [(root / name).stat().st_size, _checksum(root / name)] for name in sorted(names)}


def damage(address: str, thorough: bool = False) -> str | None:
    """What is wrong with a stored step: by the sizes of its files, or also by their checksums."""
    if (record := manifest(address)) is None:
        return f"{manifest_path(address)} is damaged, or is another step's"
    return mismatch(folder(address), record["files"], thorough)


def mismatch(root: Path, files: Checksums, thorough: bool = True) -> str | None:
    """What is wrong with the first of these files that is not as it was written."""
    for name, (size, checksum) in files.items():
        file = root / name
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
