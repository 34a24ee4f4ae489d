"""Classes and functions in a user's own file, named as `file.py:Name`."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import Fingerprint, closure, digest, is_ours
from iclops.core.hints import suggestion
from iclops.core.home import from_here

_loaded: dict[Path, tuple[bytes, ModuleType]] = {}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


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
    files = sorted(closure((root,)).files.items())
    return {os.path.relpath(path, root.parent): each for path, each in files if not is_ours(path)}


def edited_files(name: str, code: dict[str, list[str]]) -> list[Path]:
    """Those of the files from `code_of` that have been edited or removed since."""
    folder = own_file(name).resolve().parent
    files = {Path(os.path.relpath(folder / file)): Fingerprint(*was) for file, was in code.items()}
    return [file for file, was in files.items() if not was.matches(file)]


@cache
def is_users(path: Path) -> bool:
    """Whether a file is the user's own, and not Python's or an installed package's."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_installed |= "snakemake_logger_plugin_iclops" in path.parts  # which a checkout holds
    return not (is_installed or is_ours(path) or path.is_relative_to(_STANDARD_LIBRARY))


def failure_of(error: Exception, where: object = "") -> str:
    """An error in words, after the last line of the user's code that led to it, or else `where`."""
    for frame in traceback.extract_tb(error.__traceback__):
        if (file := Path(frame.filename)).is_absolute() and is_users(file):
            where = f"{from_here(file)}, line {frame.lineno}"
    return f"{where}{': ' if where else ''}{type(error).__name__}: {error}"


def check_helpers(opened: Iterable[Path] = ()) -> None:
    """Python has one module of each name, so of two helpers with one name, one would never run.

    The helpers are the user's modules that are imported, and these `opened` files.
    """
    folders = dict.fromkeys(Path(entry).resolve() for entry in sys.path if _loaded)
    named = [
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    ]
    files = {Path(file) for file in named if isinstance(file, str) and "-packages" not in file}
    files = {file.resolve() for file in (*filter(is_users, files), *opened) if file.suffix == ".py"}
    for file, home in product(sorted(files - _loaded.keys()), folders):
        if file.is_relative_to(home):
            name = file.relative_to(home)
            same = sorted(f / name for f in folders if (f / name).is_file() and is_users(f / name))
            if same[1:] and any(each.is_relative_to(f.parent) for each in same for f in _loaded):
                raise IclopsError(f"{same[0]} and {same[1]} have one name in Python; rename one")


def _import_file(path: Path) -> ModuleType:
    """Run the file once for each edit. Its helpers are imported as any module is."""
    if not path.is_file():
        raise IclopsError(f"no such file: {path} (looked from {Path.cwd()})")
    file, source = path.resolve(), path.read_bytes()
    if file in _loaded and _loaded[file][0] == source:
        return _loaded[file][1]
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # last, so that it shadows no installed package
    module = ModuleType(f"iclops_own_{digest(str(file))}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        raise IclopsError(failure_of(error, path)) from error
    _loaded[file] = source, module
    check_helpers()
    return module
