"""Find what the store holds that no published study needs."""

from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.pipeline.cache import store
from iclops.pipeline.publish.records import EXPERIMENT_RECORD, STUDY_RECORD


def unneeded() -> list[Path]:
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


def size_of(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if file.is_file())
