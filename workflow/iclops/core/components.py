"""Task families, fields and models are found by name, with no registry to edit.

`family: rotated` is the one class in the module `rotated` of the families' package, and
`family: mine.py:Banded` is a class in the user's own file.
"""

import importlib
from pathlib import Path
from typing import Any, ClassVar, Self

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.own_code import is_own, own_object
from iclops.core.settings import Settings, refuse


class Component(Settings):
    """Settings with behaviour, whose class is chosen by the value of one key."""

    package: ClassVar[str]
    tag: ClassVar[str]
    sentence: ClassVar[str] = ""
    """What the report says of it. `{low}` stands for the values of the setting `low`."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str | None:
        """The name to take when the config gives none."""
        return None

    @classmethod
    def names(cls) -> list[str]:
        """The package's modules, without private helpers and the models' torch modules."""
        folders = importlib.import_module(cls.package).__path__
        found = sorted(file.stem for folder in folders for file in Path(folder).glob("*.py"))
        return [name for name in found if not (name.startswith("_") or name.endswith("_network"))]

    @classmethod
    def named(cls, name: str) -> type[Self]:
        if is_own(name):
            own = own_object(name)
            if not (isinstance(own, type) and issubclass(own, cls)):
                raise IclopsError(f"{name} must be a subclass of iclops.{cls.__name__}")
            return own
        if name not in cls.names():
            raise IclopsError(f"unknown {cls.tag} '{name}'; {suggestion(name, cls.names())}")
        module = importlib.import_module(f"{cls.package}.{name}")
        found = [
            value
            for value in vars(module).values()
            if isinstance(value, type)
            and issubclass(value, cls)
            and value.__module__ == module.__name__
            and not value.__name__.startswith("_")
        ]
        if len(found) != 1:
            raise IclopsError(
                f"{module.__file__} must define one public subclass of {cls.__name__}, "
                f"and has {len(found)}. The name of a helper's file starts with _"
            )
        return found[0]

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
        if taken := [key for key in chosen.model_fields if hasattr(cls, key)]:
            refuse((cls.tag, f"rename the setting '{taken[0]}' of {name}: iclops uses that name"))
        return chosen.model_validate({**given, cls.tag: name})
