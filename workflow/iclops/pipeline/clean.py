"""Find what the store holds that no published study needs."""

from pathlib import Path

from iclops.common.errors import IclopsError
from iclops.pipeline import store


def unneeded() -> list[Path]:
    needed: set[str] = set()
    for record in store.RESULTS.glob("*/study.json"):
        try:
            needed.update(store.read_json(record)["steps"])
        except (ValueError, KeyError) as error:
            raise IclopsError(f"{record} is damaged; run that study again, or delete it") from error
    found = []
    for area in ("", "specs", "logs", "partial"):
        for rule in (*store.RULES, "publish"):
            paths = sorted((store.STORE / area / rule).glob("*"))
            found += [path for path in paths if f"{rule}/{path.stem}" not in needed]
    return found


def size_of(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if file.is_file())
