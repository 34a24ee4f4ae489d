"""Task families, fields and models are found by name, with no registry to edit.

`family: rotated` is the one class in the module `rotated` of the families' package, and
`family: mine.py:Banded` is a class in the user's own file.
"""

import hashlib
import importlib
import pkgutil
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator

from iclops.common.errors import IclopsError, suggestion
from iclops.common.settings import Settings, refuse

_BUILT_IN_METHODS = (
    "transformer", "untrained", "oracle", "least_squares", "ridge", "gaussian_plugin",
    "entropic", "nearest_neighbour", "resample", "no_prompt", "floor",
)  # fmt: skip

_own_folders: set[Path] = set()


class Component(Settings):
    """Settings with behaviour, whose class is chosen by the value of one key."""

    package: ClassVar[str]
    tag: ClassVar[str]

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str | None:
        """The name to take when the config gives none."""
        return None

    @classmethod
    def names(cls) -> list[str]:
        folder = importlib.import_module(cls.package).__path__
        return [module.name for module in pkgutil.iter_modules(folder)]

    @classmethod
    def named(cls, name: str) -> type[Self]:
        if is_own(name):
            found = own_object(name)
            if not (isinstance(found, type) and issubclass(found, cls)):
                raise IclopsError(f"{name} must be a subclass of iclops.{cls.__name__}")
            return found
        if name not in cls.names():
            raise IclopsError(f"unknown {cls.tag} '{name}'; {suggestion(name, cls.names())}")
        module = importlib.import_module(f"{cls.package}.{name}")
        return next(
            value
            for value in vars(module).values()
            if isinstance(value, type)
            and issubclass(value, cls)
            and value.__module__ == module.__name__
        )

    @classmethod
    def stored(cls, settings: dict[str, Any]) -> Any:
        """The component that a model file describes."""
        return cls.named(settings[cls.tag]).model_validate(settings)

    @classmethod
    def resolve(cls, given: Any) -> Any:
        """Validate a mapping as the subclass that it names."""
        if not isinstance(given, dict):
            return given
        name = given.get(cls.tag) or cls.implied_name(given)
        if not isinstance(name, str):
            refuse((cls.tag, f"expected a name; choose from {', '.join(cls.names())}"))
        if not is_own(name):
            name = name.strip().lower().replace("-", "_")
        try:
            chosen = cls.named(name)
        except IclopsError as error:
            refuse((cls.tag, str(error)))
        if missing := ", ".join(sorted(chosen.__abstractmethods__)):
            refuse((cls.tag, f"{name} must define {missing}"))
        return chosen.model_validate({**given, cls.tag: name})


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
    if name.rpartition(":")[2] in _BUILT_IN_METHODS:
        raise ValueError(f"rename the function of {name}: a built-in method has that name")
    return OwnName(name)


OwnFunction = Annotated[str, AfterValidator(own_function)]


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
