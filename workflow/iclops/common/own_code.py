"""Classes and functions in a user's own file, named as `file.py:Name`."""

import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from iclops.common.errors import IclopsError
from iclops.common.hints import suggestion

_own_folders: set[Path] = set()


def is_own(name: str) -> bool:
    """Whether a name has the form `file.py:Name`."""
    return ".py:" in name


class OwnName(str):
    """A function in a user's file. Caches are keyed by that file's code."""


def own_function(name: str) -> OwnName:
    try:
        if not is_own(name) or not callable(own_object(name)):
            raise IclopsError(f"expected `file.py:function`, got '{name}'")
    except IclopsError as error:
        raise ValueError(str(error)) from error
    return OwnName(name)


def own_file(name: str) -> Path:
    return Path(name.rpartition(":")[0]).expanduser()


def own_object(name: str) -> Any:
    module, attribute = _import_file(own_file(name)), name.rpartition(":")[2]
    if not hasattr(module, attribute):
        public = (key for key in vars(module) if not key.startswith("_"))
        raise IclopsError(f"{own_file(name)} has no '{attribute}'; {suggestion(attribute, public)}")
    return getattr(module, attribute)


def _leave_other_folders(folder: Path) -> None:
    """Let the next file import its own neighbours, and not those of a file in another folder."""
    for other in _own_folders - {folder}:
        if str(other) in sys.path:
            sys.path.remove(str(other))
        for name, module in list(sys.modules.items()):
            file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
            if isinstance(file, str) and file.startswith(str(other / top)) and top != "iclops":
                del sys.modules[name]
    _own_folders.intersection_update({folder})
    if str(folder) not in sys.path:
        _own_folders.add(folder)
        sys.path.append(str(folder))  # last, so that it shadows no installed package


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise IclopsError(f"no such file: {path} (looked from {Path.cwd()})")
    source = path.read_bytes()
    name = "iclops_own_" + hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:12]
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path.resolve())
    _leave_other_folders(path.resolve().parent)
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = f"{path}{lines[-1] if lines else ''}"
        raise IclopsError(f"{where}: {type(error).__name__}: {error}") from error
    return module
