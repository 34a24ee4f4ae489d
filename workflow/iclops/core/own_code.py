"""Classes and functions in a user's own file, named as `file.py:Name`."""

import os
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import Fingerprint, closure, is_ours
from iclops.core.hints import suggestion
from iclops.core.workspaces import Workspace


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


def own_attribute(name: str) -> str:
    return name.rpartition(":")[2]


def own_object(name: str) -> Any:
    module, attribute = _import_file(own_file(name)), own_attribute(name)
    if not hasattr(module, attribute):
        public = (key for key in vars(module) if not key.startswith("_"))
        raise IclopsError(f"{own_file(name)} has no '{attribute}'; {suggestion(attribute, public)}")
    return getattr(module, attribute)


def code_of(name: str) -> dict[str, Fingerprint]:
    """The files that define a user's class, by their paths from the folder of its own file."""
    root = own_file(name).resolve()
    workspace = Workspace.by_folder[root.parent]
    named = {path: each for path, each in closure((root,)).files.items() if not is_ours(path)}
    # A file that ran belongs to this class, unless only another class's file imports it.
    others = closure(tuple(workspace.roots)).files.keys() - named.keys()
    ran = {p: Fingerprint.of(p, text) for p, text in workspace.sources.items() if p not in others}
    return {
        os.path.relpath(path, root.parent): each for path, each in sorted((named | ran).items())
    }


def edited_files(name: str, code: dict[str, list[str]]) -> list[Path]:
    """Those of the files from `code_of` that have been edited or removed since."""
    folder = own_file(name).resolve().parent
    files = {Path(os.path.relpath(folder / file)): Fingerprint(*was) for file, was in code.items()}
    return [file for file, was in files.items() if not was.matches(file)]


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise IclopsError(f"no such file: {path} (looked from {Path.cwd()})")
    file = path.resolve()
    try:
        return Workspace.of(file.parent).load(file)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        where = f"{path}{lines[-1] if lines else ''}"
        raise IclopsError(f"{where}: {type(error).__name__}: {error}") from error
