"""What `train.init` names: a model's file, the shipped model, or an earlier experiment."""

from contextlib import suppress
from pathlib import Path

from iclops.core.loading import shipped_file
from iclops.core.paths import UserPath, path_field

_ENDING = ".safetensors"


def names_experiment(name: str) -> bool:
    return Path(name).name == name and not (name.endswith(_ENDING) or Path(name).is_file())


def _checked(name: str) -> str:
    """A file counts by its contents. An experiment's name is looked up in planning."""
    if name == "forecast":
        return UserPath(shipped_file(name))
    if names_experiment(name):
        return name
    path = Path(name).expanduser()
    files = sorted(path.glob(f"models/*{_ENDING}")) if path.is_dir() else [path]
    if not (files and files[0].is_file()):
        raise ValueError(f"no such model: {name} (looked from {Path.cwd()})")
    if files[1:]:
        raise ValueError(f"{name} has {len(files)} models; name one, such as {files[0]}")
    return UserPath(files[0])


def starting_file(name: str) -> Path | None:
    """None for an experiment, or for what the setting will refuse."""
    with suppress(ValueError):
        if isinstance(found := _checked(name), UserPath):
            return Path(found)
    return None


starting_point = path_field(_checked)
