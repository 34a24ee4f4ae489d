"""The study that published a model file, as far as the files around it tell."""

import json
import os
import re
import zlib
from contextlib import suppress
from filecmp import cmp
from itertools import product
from pathlib import Path
from typing import Any

from iclops.core.home import without_home
from iclops.core.own_code import own_file

_UNREADABLE = OSError, ValueError, LookupError, TypeError, AttributeError


def source_table(file: Path) -> Path | None:
    """The file that the model's study names as `tasks.source`, if that is still there."""
    with suppress(*_UNREADABLE):
        folder = _unresolved(file).parents[1]
        written = _entry(folder, file)["settings"]["tasks"]["source"]
        if (table := folder.parents[2] / Path(written).expanduser()).is_file():
            return table
    return None


def is_from_own_study(file: Path, architecture: str) -> bool:
    """Whether a study in or above the working directory published this very file.

    Anyone can write the records beside a model, so they are not enough. The study's config must
    name the model's class, or else the training must have been computed in this very store.
    The latter will do from any folder, for a file that the user owns.
    """
    projects = Path.cwd(), *Path.cwd().parents
    for project, path in product(projects, (_unresolved(file), file.resolve())):
        with suppress(*_UNREADABLE):
            if _has_published(project, path, architecture):
                return True
    with suppress(*_UNREADABLE):
        # From elsewhere, a relative path would name another file than the one that was trained.
        if own_file(architecture).is_absolute() and file.stat().st_uid == os.getuid():
            folder = _unresolved(file).parents[1]
            return _was_computed_in(
                folder.parents[1] / "store", _entry(folder, file)["address"], file
            )
    return False


def _has_published(project: Path, file: Path, architecture: str) -> bool:
    results, (study, name) = project / "results", file.parts[-4:-2]
    folder = results / study / name
    if not folder.samefile(file.parents[1]):
        return False
    places = "*", f"*/{study}", f"config/*/{study}"
    configs = [config for place in places for config in project.glob(f"{place}.y*ml")]
    if (record := folder / ".published.json").exists():  # the first format has none
        published, data = json.loads(record.read_bytes()), file.read_bytes()
        about = published["publication"]
        if about["study"] != study or published["files"][_name(file)][1] != zlib.crc32(data):
            return False
        configs.append(project / Path(about["config"]).expanduser())
    ours = [config for config in configs if config.is_file() and not _is_in(config, results)]
    return any(_is_named(study, each) and _names(each, architecture) for each in ours) or (
        _was_computed_in(results / "store", _entry(folder, file)["address"], file)
    )


def _was_computed_in(store: Path, address: str, file: Path) -> bool:
    step = store / address
    is_no_copy = json.loads((step / "manifest.json").read_bytes())["inode"] == step.stat().st_ino
    return is_no_copy and _is_in(step, store) and cmp(file, step / "model.safetensors")


def _names(config: Path, architecture: str) -> bool:
    """Whether the class is named in this config, or in one that it extends."""
    text = config.read_text(errors="replace")
    bases = (config.parent / name for name in re.findall(r"[\w./-]+\.ya?ml", text))
    texts = [text, *(base.read_text(errors="replace") for base in bases if base.is_file())]
    return any(architecture in without_home(each) for each in texts)


def _is_named(study: str, config: Path) -> bool:
    text = config.read_text(errors="replace")
    return config.stem == study or bool(re.search(rf"(?m)^name: *['\"]?{re.escape(study)}", text))


def _entry(folder: Path, file: Path) -> dict[str, Any]:
    models = json.loads((folder / "experiment.json").read_bytes())["models"]
    return {model["file"]: model for model in models}[_name(file)]


def _unresolved(file: Path) -> Path:
    """The absolute path with its links as they are, since a study's folder may be one."""
    return Path(os.path.normpath(file.absolute()))


def _name(file: Path) -> str:
    return f"models/{file.name}"


def _is_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())
