"""`iclops clean` removes what the store holds that no published study needs."""

import shutil
from argparse import Namespace
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.pipeline.cache import locks, store
from iclops.pipeline.publish.records import EXPERIMENT_RECORD, STUDY_RECORD

_LISTED = 40


def clean(arguments: Namespace) -> None:
    if not store.STORE.exists():
        print("Nothing to remove.")
        return
    with locks.lock_results():
        sizes = {path: _size_of(path) for path in _unneeded()}
        if not sizes:
            print("Nothing to remove.")
            return
        for path in sorted(sizes, key=lambda path: -sizes[path])[:_LISTED]:
            print(f"{sizes[path] / 1e6:9.1f} MB  {path}")
        if len(sizes) > _LISTED:
            print(f"and {len(sizes) - _LISTED} smaller ones")
        print(f"No published study needs these: {sum(sizes.values()) / 1e6:.1f} MB in all.")
        if not (arguments.yes or _confirmed()):
            print("Nothing was removed. To remove them without being asked: iclops clean --yes")
            return
        for path in sizes:
            if path.is_dir():
                (path / store.MANIFEST).unlink(missing_ok=True)  # first, in case this is cut short
                shutil.rmtree(path)
            else:
                path.unlink()
        print("Removed.")


def _confirmed() -> bool:
    try:
        return input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _unneeded() -> list[Path]:
    needed = _needed_steps()
    found = []
    endings = {"": "", "specs": ".json", "logs": ".log", "partial": ".lock", "tensorboard": ""}
    for area, ending in endings.items():
        for rule in store.RULES:
            paths = sorted((store.STORE / area / rule).glob("*"))
            found += [p for p in paths if f"{rule}/{p.name.removesuffix(ending)}" not in needed]
    # What is kept about publishing goes by the name of its study.
    for area in ("specs", "logs"):
        paths = sorted((store.STORE / area / "publish").glob("*"))
        found += [path for path in paths if not (store.RESULTS / path.name).is_dir()]
    return found


def _needed_steps() -> set[str]:
    needed: set[str] = set()
    for pattern in (f"*/{STUDY_RECORD}", f"*/*/{EXPERIMENT_RECORD}"):
        for path in store.RESULTS.glob(pattern):
            try:
                record = store.read_json(path)
                listed = record.get("publication", record)
                needed.update(listed["steps"] if "steps" in listed else listed["sources"])
            except (ValueError, KeyError) as error:
                raise IclopsError(
                    f"{path} is damaged; run that study again, or delete it"
                ) from error
    return needed


def _size_of(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if file.is_file())
