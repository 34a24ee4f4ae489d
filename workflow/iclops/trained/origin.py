"""The study that published a model file, as far as the files around it tell."""

import json
import os
import re
import zlib
from contextlib import suppress
from filecmp import cmp
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from iclops.common.errors import IclopsError
from iclops.common.home import without_home
from iclops.common.notes import withheld

if TYPE_CHECKING:
    from iclops.trained.transport import TrainedTransporter

_UNREADABLE = OSError, ValueError, LookupError, TypeError, AttributeError


def with_own_source(model: "TrainedTransporter") -> "TrainedTransporter":
    """The model with the table that it was trained to move, if its study still has it."""
    from iclops.files.tables import read_source

    with suppress(IclopsError, *_UNREADABLE), withheld():
        folder = _unresolved(model.path).parents[1]
        written = _entry(folder, model.path)["settings"]["tasks"]["source"]
        if (table := folder.parents[2] / Path(written).expanduser()).is_file():
            rows = read_source(table, model.dim, model.description["source_columns"]).values
            found = model.with_source(model.source_units.standard(rows))
            if found.source.digest == model.description["source_digest"]:
                return found
    return model


def is_from_own_study(file: Path, architecture: str) -> bool:
    """Whether a study in or above the working directory published this very file.

    Anyone can write the records beside a model, so they are not enough. The study's config must
    name the model's class, or else the store must still hold the training.
    """
    projects = Path.cwd(), *Path.cwd().parents
    for project, path in product(projects, (_unresolved(file), file.resolve())):
        with suppress(*_UNREADABLE):
            if _has_published(project, path, architecture):
                return True
    return False


def _has_published(project: Path, file: Path, architecture: str) -> bool:
    results, (study, name) = project / "results", file.parts[-4:-2]
    folder = results / study / name
    if not folder.samefile(file.parents[1]):
        return False
    configs = [path for pattern in ("", "*/") for path in project.glob(f"{pattern}{study}.y*ml")]
    if (record := folder / ".published.json").exists():  # the first format has none
        published, data = json.loads(record.read_bytes()), file.read_bytes()
        about = published["publication"]
        if about["study"] != study or published["files"][_name(file)][1] != zlib.crc32(data):
            return False
        configs = [project / Path(about["config"]).expanduser()]
    stored = results / "store" / _entry(folder, file)["address"] / "model.safetensors"
    is_stored = _is_in(stored.parent, results / "store") and stored.is_file() and cmp(file, stored)
    for config in configs:
        if config.is_file() and not _is_in(config, results):
            text = without_home(config.read_text(errors="replace"))
            if is_stored or (architecture in text and _is_named(study, config, text)):
                return True
    return False


def _is_named(study: str, config: Path, text: str) -> bool:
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
